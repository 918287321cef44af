#!/usr/bin/env bash
# needs: openmpi-bin libopenmpi-dev mpich libmpich-dev iproute2 jq procps
# `linkmeter cluster` over four network namespaces, which the launchers treat as hosts.
set -euo pipefail
shopt -s extglob
# shellcheck source=tests/system/cluster.bash
source tests/system/cluster.bash

hostname head
mount -t tmpfs none /run
echo "127.0.0.1 localhost" >hosts
echo "10.9.0.254 head" >>hosts

# add_port HOST PORT ADDRESS: source routing sends traffic from ADDRESS through PORT.
add_port() {
    ip link add "$1$2" mtu 9000 type veth peer name "$2" mtu 9000 netns "$1"
    ip link set "$1$2" master switch up
    ip -n "$1" -batch - <<END
link set $2 up
address add $3/24 dev $2
route add 10.9.0.0/24 dev $2 table 1${2#eth}
rule add from $3 table 1${2#eth}
END
}
# limit_rate HOST PORT MEGABITS: limits egress. Rates are low, so that CPU load has no effect.
limit_rate() { tc -n "$1" qdisc replace dev "$2" root tbf rate "$3mbit" burst 32kb limit 4mb; }

for n in 1 2 3 4; do
    ip netns add node$n
    ip -n node$n link set lo up
    add_port node$n eth0 10.9.0.$n
    limit_rate node$n eth0 200
    echo "10.9.0.$n node$n" >>hosts
done
mount --bind hosts /etc/hosts

# Replaces ssh. A host that has a private directory does not see the other hosts' run files.
cat >mock_ssh <<END
#!/bin/bash
while [[ \$1 == -* ]]; do shift; done
exec ip netns exec "\$1" unshare --uts sh -c \
    "hostname \$1; [ ! -d $work/\$1 ] || mount --bind $work/\$1 $work/own; \${*:2}"
END
chmod +x mock_ssh
export UCX_TLS=tcp,self UCX_NET_DEVICES=eth0 OMPI_MCA_btl_tcp_if_include=eth0
openmpi=(mpirun.openmpi --host "node1:3,node2:3,node3:3,node4:3" --map-by node --bind-to none
    --mca plm_rsh_agent "$work/mock_ssh" --mca plm_rsh_no_tree_spawn 1 --mca pml ob1
    --mca btl "tcp,vader,self")
mpich=(mpirun.mpich -hosts "node1,node2,node3,node4" -launcher ssh -launcher-exec "$work/mock_ssh")
network_command+=(--size 1MiB)
problem_findings='[.findings[] | select(.severity != "info") | [.code, .host]]'

run_job "${openmpi[@]}" -n 4 "${network_command[@]}" --helper "$helpers/openmpi"
expect_exit_code 0
expect_json "a healthy cluster is ok" '.verdict == "ok"' out
expect_json "each node sent to the three others, through eth0" "$verified_results"' |
    map(select(.executor == "eth0") | .dst) | unique | length == 3' runs/node[1-4].json
expect_json "each node participated in the bisection" \
    "$verified_results"' | any(.pattern == "bisection")' runs/*

expect_slow_node() {
    expect_exit_code 2
    expect_json "only node3 is reported under $1" \
        "$problem_findings"' == [["slow-node", "node3"]]' out
    jq -c "$verified_results"' | map(select(.executor) | .value * 8000 | round)' "$2/node3.json"
    expect_json "its rate is within 10% of the 25 Mbit/s that was set" "$verified_results"' |
        map(select(.executor) | .value * 8000) | length == 3 and min > 22.5 and max < 27.5' \
        "$2/node3.json"
    code=0
    linkmeter fleet "$2" --format json >fleet.json || code=$?
    expect_exit_code 2
    expect_json "fleet reports the same findings from the run files" \
        "$problem_findings == $(jq -c "$problem_findings" out)" fleet.json
}
limit_rate node3 eth0 25
run_job "${mpich[@]}" -n 4 "${network_command[@]}" --helper "$helpers/mpich"
expect_slow_node MPICH runs
mkdir own node{1..4}
run_job "${openmpi[@]}" -n 4 "${network_command[@]/runs/own}" --helper "$helpers/openmpi"
expect_slow_node "Open MPI, without a shared directory" node1
[[ $(ls node2) == node2.json ]] || fail_test "node2 did not keep its own file"
rm -r own node{1..4}
limit_rate node3 eth0 200

# run_and_signal SIGNAL HOST PROGRAM COMMAND...: runs COMMAND, and sends SIGNAL to PROGRAM on HOST
# after all nodes have completed the first round.
run_and_signal() {
    rm -rf runs
    (
        until (($(grep -sl message_latency runs/node?.json | wc -l) == 4)); do sleep 0.1; done
        for process in $(ip netns pids "$2"); do
            [[ $(cat "/proc/$process/comm") != "$3" ]] || kill "-$1" "$process"
        done
    ) &
    local started=$SECONDS
    run_job "${@:4}" --timeout 90s
    wait $!
    echo "SIG$1 to $3 on $2: ended after $((SECONDS - started)) s with exit code $code"
    ((SECONDS - started < 90)) || fail_test "the job exceeded its --timeout"
    expect_json "completed results are saved on every node" \
        "$verified_results | length >= 3" runs/node{1..4}.json
}
expect_lost_node() {
    linkmeter fleet runs --format json >fleet.json || true
    expect_json "$1 is reported as lost" \
        "$problem_findings"' == [["rank-lost", "'"$1"'"]]' fleet.json "${@:2}"
}
expect_other_nodes_finished() {
    expect_json "the other nodes completed all rounds" "$verified_results"' |
        map(select(.pattern == "duplex" and .dst != "'"$1"'")) | length == 2' runs/!("$1".json)
}

openmpi_job=("${openmpi[@]}" -n 4 "${network_command[@]}" --helper "$helpers/openmpi")
mpich_job=("${mpich[@]}" -n 4 "${network_command[@]}" --helper "$helpers/mpich")

run_and_signal STOP node3 linkmeter "${openmpi_job[@]}"
expect_exit_code 2
expect_lost_node node3 out
expect_other_nodes_finished node3

# node1 is the barrier coordinator, so another node must replace it.
run_and_signal STOP node1 mpich "${mpich_job[@]}"
expect_exit_code 2
expect_lost_node node1 out
expect_other_nodes_finished node1

run_and_signal KILL node2 openmpi "${openmpi_job[@]}"
expect_exit_code 2
expect_lost_node node2 out
expect_other_nodes_finished node2

run_and_signal KILL node4 linkmeter "${mpich[@]}" -disable-auto-cleanup -n 4 \
    "${network_command[@]}" --helper "$helpers/mpich"
expect_exit_code 2
expect_lost_node node4 out
expect_other_nodes_finished node4

# In the next two cases the launcher terminates the job.
run_and_signal KILL node4 linkmeter "${openmpi_job[@]}"
expect_exit_code '!(0)'
expect_lost_node node4
run_and_signal KILL node4 linkmeter "${mpich_job[@]}"
expect_exit_code '!(0)'
linkmeter fleet runs --format json >fleet.json || true
expect_json "a job that was killed by SIGKILL does not pass" '.verdict != "ok"' fleet.json

for n in 1 2 3 4; do
    ip netns exec node$n sysctl -qw net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2
    add_port node$n eth1 10.9.0.10$n
    limit_rate node$n eth1 $((n == 2 ? 25 : 200))
done
run_job "${openmpi[@]}" -n 8 "${network_command[@]}" --helper "$helpers/openmpi" --rail eth1
expect_exit_code 2
expect_json "a slow rail is found" "$problem_findings"' == [["slow-node", "node2"]]' out
expect_json "the finding names the rail" '.findings[0].message | contains("rail eth1")' out
expect_json "rail traffic used only that port" "$verified_results"' |
    map(select(.variant == "eth1") | .executor) == ["eth1", "eth1", "eth1"]' runs/*
