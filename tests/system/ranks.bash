# Shared setup for the launcher tests, which run in a temporary directory on two CPUs.
# shellcheck shell=bash

PATH=$1:$PATH
# shellcheck disable=SC2034  # Used by the scripts that source this file.
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Use two cores of one NUMA node, so that the expected bindings are the same on every machine.
node=$(lscpu -p=NODE | grep -vm1 '^#')
read -r first_cpu second_cpu < <(lscpu -p=CPU,CORE,NODE |
    awk -F, -v node="$node" '!/^#/ && $3 == node && !seen[$2]++ { printf "%s ", $1 }' |
    cut -d' ' -f1-2)
taskset -pc "$first_cpu,$second_cpu" $$ >/dev/null
both_cpus=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/$$/status)
export both_cpus

# The test program prints its local rank, visible GPUs, CPU affinity and memory policy.
cat >app <<'END'
#!/bin/sh
echo "${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-${SLURM_LOCALID:-0}}}" \
    "$CUDA_VISIBLE_DEVICES" "$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)" \
    "$(awk '{ print $2; exit }' /proc/self/numa_maps)"
END
chmod +x app

# expect_bindings 'LINE|LINE' COMMAND...: the sorted output of COMMAND must equal the lines.
expect_bindings() {
    local expected=$1 actual
    shift
    actual=$("$@" | sort | paste -sd'|')
    if [[ $actual != "$expected" ]]; then
        printf 'FAILED: %s\n  expected %s\n  actual   %s\n' "$*" "$expected" "$actual"
        return 1
    fi
    echo "ok: $*"
}

# get_advised_command JQ_PATH: prints that launch command for this machine with two mock GPUs.
get_advised_command() {
    linkmeter topo --format json | jq --arg node "numa$node" '.shared = false | .machine.nics = [] |
        .machine.gpus = [range(2) |
            {id: "gpu\(.)", pci: "0000:f\(.):00.0", vendor: "nvidia", numa: [$node]}]' >run.json
    linkmeter advise run.json --format json | jq -r ".lines$1"
}
