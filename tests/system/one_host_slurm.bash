# shellcheck shell=bash

# start_slurm SETTING...: starts a one-node Slurm cluster (localhost) with two fake GPUs. Each SETTING
# is added to slurm.conf. Files go in the working directory. Requires own_namespaces.bash.
start_slurm() {
    if (($$ != 1)); then
        echo "FAILED: start_slurm requires private namespaces, because it sets the host name"
        return 1
    fi
    hostname localhost
    # Without a second address, localhost does not resolve.
    ip address add 127.0.0.2/8 dev lo

    export SLURM_CONF=$PWD/slurm.conf
    mknod gpu0 c 1 3
    mknod gpu1 c 1 5
    echo "Name=gpu File=$PWD/gpu[0-1] Flags=nvidia_gpu_env" >gres.conf
    cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
GresTypes=gpu
StateSaveLocation=$PWD
SlurmdSpoolDir=$PWD
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
$(printf '%s\n' "$@")
$(slurmd -C | sed '1!d; s/RealMemory=[0-9]*//') Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
    slurmctld
    slurmd
    for _ in {1..300}; do
        [[ $(sinfo --noheader --format=%T) != idle ]] || return 0
        sleep 0.1
    done
    echo "FAILED: Slurm did not start"
    tail -n 15 slurmctld.log slurmd.log
    return 1
}
