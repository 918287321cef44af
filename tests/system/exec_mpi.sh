#!/usr/bin/env bash
# needs: openmpi-bin mpich numactl jq
# `linkmeter exec` and the commands from `advise`, under the Open MPI and MPICH launchers.
set -euo pipefail
# shellcheck source=tests/system/ranks.bash
source tests/system/ranks.bash

# Mock UUIDs: visible devices are assigned even if they match no known GPU.
export CUDA_VISIBLE_DEVICES=GPU-aaaa,GPU-bbbb
export OMPI_MCA_rmaps_base_oversubscribe=1
memory=prefer:$node
one_cpu_per_rank="0 GPU-aaaa $first_cpu $memory|1 GPU-bbbb $second_cpu $memory"

# Like a container runtime, this stays between launcher and rank and lacks the rank's variables.
cat >container_runtime <<'END'
#!/bin/bash
exec env -i /bin/bash -c "$(export -p)"$'\n''"$@"; exit' container_runtime "$@"
END
chmod +x container_runtime

for mpirun in mpirun.openmpi mpirun.mpich; do
    expect_bindings "$one_cpu_per_rank" "$mpirun" -n 2 linkmeter exec -- ./app
    expect_bindings "$one_cpu_per_rank" "$mpirun" -n 2 sh -c 'linkmeter exec -- ./app; true'
    expect_bindings "$one_cpu_per_rank" env SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=1 \
        "$mpirun" -n 2 linkmeter exec -- ./app
    expect_bindings \
        "0 GPU-aaaa,GPU-bbbb $first_cpu $memory|1 GPU-bbbb,GPU-aaaa $second_cpu $memory" \
        "$mpirun" -n 2 linkmeter exec --all-visible -- ./app
    expect_bindings "0 GPU-aaaa $first_cpu $memory|1 GPU-bbbb $first_cpu $memory|\
2 GPU-aaaa $second_cpu $memory|3 GPU-bbbb $second_cpu $memory" \
        "$mpirun" -n 4 linkmeter exec -- ./app

    # The launcher's default binding is overridden; a requested binding is kept.
    expect_bindings "0 GPU-aaaa $both_cpus $memory" "$mpirun" -n 1 linkmeter exec -- ./app
    expect_bindings "0 GPU-aaaa $both_cpus $memory" \
        "$mpirun" -n 1 ./container_runtime linkmeter exec -- ./app
    requested_cpus=$("$mpirun" --bind-to hwthread -n 1 ./app | cut -d' ' -f3)
    expect_bindings "0 GPU-aaaa $requested_cpus $memory" \
        "$mpirun" --bind-to hwthread -n 1 linkmeter exec -- ./app

    expect_bindings "0 0 $first_cpu $memory|1 1 $second_cpu $memory" \
        sh -c "$(get_advised_command .mpirun | sed "1s/^mpirun/$mpirun/")"
done

expect_bindings "0 1 $second_cpu $memory" sh -c "$(get_advised_command '.numactl[1]')"
expect_bindings "0 GPU-aaaa $second_cpu $memory" taskset -c "$second_cpu" linkmeter exec -- ./app
expect_bindings "0 GPU-aaaa $both_cpus interleave:$node" \
    numactl --interleave="$node" linkmeter exec -- ./app
