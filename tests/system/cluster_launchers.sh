#!/usr/bin/env bash
# needs: openmpi-bin libopenmpi-dev mpich libmpich-dev slurmctld slurmd slurm-client iproute2 jq
# `linkmeter cluster` on one host, under Open MPI's and MPICH's launchers and under Slurm.
set -euo pipefail
shopt -s extglob
source tests/system/one_host_slurm.bash
source tests/system/cluster.bash
start_slurm TaskPlugin=task/affinity
srun=(srun --exclusive -n 2)

expect_two_rank_results() {
    expect_exit_code 0
    expect_json "one verdict" '.verdict == "ok"' out
    [[ $(jq -s length out) == 1 && $(ls runs) == localhost.json ]] ||
        fail_test "several ranks reported"
    expect_json "latency, unidirectional and bidirectional bandwidth under $1" \
        "$verified_results"' | map([.metric, .pattern]) ==
            [["message_latency", "single"], ["copy", "single"], ["copy", "duplex"]]' runs/*
}

for mpi in openmpi mpich; do
    run_job "mpirun.$mpi" -n 3 "${network_command[@]}" --helper "$helpers/$mpi"
    expect_two_rank_results "mpirun.$mpi"
done
run_job "${srun[@]}" --mpi=pmix "${network_command[@]}" --helper "$helpers/openmpi"
expect_two_rank_results "srun with Open MPI"
run_job "${srun[@]}" --mpi=pmi2 "${network_command[@]}" --helper "$helpers/mpich"
expect_two_rank_results "srun with MPICH"

run_job mpirun.openmpi -n 2 --bind-to hwthread "${network_command[@]}" --helper "$helpers/openmpi"
expect_json "a rank bound to one core measures with both cores" \
    "[.machine.numa_nodes[].granted_cores] | index(\"$both_cpus\")" runs/*

run_job mpirun.openmpi -n 2 linkmeter cluster --helper "$helpers/openmpi" -o 'runs/%h.json'
expect_json "by default the node probes run first" '.results[0].probe != "network"' runs/*
expect_json "the network probe runs after the node probes" "$verified_results | length >= 3" runs/*

run_job mpirun.mpich -n 2 "${network_command[@]}" --helper "$helpers/openmpi"
expect_exit_code 3
expect_stderr "wrong launcher: MPICH's mpiexec started 2 ranks, but the MPI helper uses Open MPI"
run_job mpirun.openmpi -n 2 "${network_command[@]}" --helper "$helpers/mpich"
expect_exit_code 3
expect_stderr "wrong launcher: Open MPI's mpirun started 2 ranks, but the MPI helper uses MPICH"
[[ ! -e runs ]] || fail_test "run files were written under an incompatible launcher"
run_job "${srun[@]}" --mpi=none "${network_command[@]}" --helper "$helpers/mpich"
expect_exit_code 3
expect_stderr "wrong launcher: srun started 2 ranks"

# Run the srun commands of the documentation, with their counts reduced to fit this node.
mkdir manual
cat >manual/linkmeter <<END
#!/bin/sh
[ "\$CUDA_VISIBLE_DEVICES" = 0,1 ] || { echo "the step has no GPUs" >&2; exit 9; }
unset CUDA_VISIBLE_DEVICES
exec linkmeter-sim gh200 -- "\$@" --helper '$helpers/openmpi'
END
chmod +x manual/linkmeter
mapfile -t lines < <(grep -h '^    srun .* linkmeter cluster' "$checkout"/{README.md,docs/*.md} |
    sed -E 's/-N [0-9]+/-N 1/; s/(-per-node) [0-9]+/\1 2/g')
((${#lines[@]} > 0)) || fail_test "the documentation has no srun command"
for line in "${lines[@]}"; do
    run_job env PATH="$work/manual:$PATH" sh -c "$line"
    expect_stderr "1 node measured"
done

run_job env TMPDIR=absent "${network_command[@]}" --helper "$helpers/mpich"
expect_exit_code 3
expect_stderr "cannot use the temporary directory (TMPDIR)"

mkdir -m 700 private
mkdir -m 1777 shared
chmod 755 .
setpriv --reuid nobody ln -s "$work/private" shared/planted
run_job linkmeter cluster --helper "$helpers/mpich" -o 'shared/planted/runs/%h.json'
expect_exit_code 3
expect_stderr "another user's symlink"
[[ ! -e private/runs ]] || fail_test "a directory was created through another user's symlink"

# Rank 1 starts after rank 0 has locked slot 0, and receives SIGSTOP after MPI has started.
cat >stop_rank <<'END'
#!/bin/sh
if [ "$SLURM_PROCID" = 1 ]; then
    until [ -s runs/localhost.json ]; do sleep 0.05; done
    (until grep -q 'node measured' err; do sleep 0.05; done; kill -STOP $$) &
fi
exec "$@"
END
chmod +x stop_rank
run_job "${srun[@]}" --mpi=pmix ./stop_rank "${network_command[@]}" --helper "$helpers/openmpi" \
    --size 1KiB..16MiB --timeout 60s
expect_exit_code 2
expect_json "a stopped rank is reported" \
    '.verdict == "critical" and .findings[0].code == "stalled"' out

# A simulated node's GPU, which the MPI helper accesses as host memory through a mock module.
mkdir gpu
cp "$helpers/openmpi" gpu
c++ -std=c++20 -O1 -shared -fPIC -I "$checkout/src" -o gpu/liblinkmeter-cuda.so \
    "$checkout/tests/cluster/host_gpu/module.cpp"
HOST_GPU=$(linkmeter-sim gh200 -- topo --format json | jq -r '.machine.gpus[0].pci')
export HOST_GPU
run_with_mock_gpu() {
    run_job mpirun.openmpi -n 2 env "$1" linkmeter-sim gh200 -- "${network_command[@]:1}" \
        --helper gpu/openmpi "${@:2}"
}
expect_three_gpu_results() {
    expect_json "$1" \
        "$verified_results | map(select(.memory != \"pageable\").memory) == [$2, $2, $2]" runs/*
}
run_with_mock_gpu LD_PRELOAD=
expect_three_gpu_results "GPU buffers are staged if MPI is not GPU-aware" '"staged"'
run_with_mock_gpu LD_PRELOAD="$work/gpu/liblinkmeter-cuda.so"
expect_three_gpu_results "GPU buffers are passed directly to GPU-aware MPI" '"device"'
run_with_mock_gpu LD_PRELOAD="$work/gpu/liblinkmeter-cuda.so" --staged
expect_three_gpu_results "--staged forces staging" '"staged"'
run_with_mock_gpu HOST_GPU_DROPS=1
expect_exit_code 2
expect_json "a truncated copy is detected" '.findings[0].code == "wrong-data"' out
