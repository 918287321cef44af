#!/usr/bin/env bash
# needs: slurmctld slurmd slurm-client iproute2 jq
# `linkmeter exec` and the srun command from `advise`, on a single-node Slurm with two mock GPUs.
set -euo pipefail
source tests/system/own_namespaces.bash
source tests/system/one_host_slurm.bash
source tests/system/ranks.bash
start_slurm TaskPlugin=task/affinity

memory=prefer:$node
srun=(timeout 60 srun --exclusive --gpus-per-node=2)
masks=$(printf 'mask_cpu:%#x,%#x' $((1 << second_cpu)) $((1 << first_cpu)))
one_cpu_per_rank="0 0 $first_cpu $memory|1 1 $second_cpu $memory"

expect_bindings "$one_cpu_per_rank" \
    "${srun[@]}" -n 2 --cpu-bind=none taskset -c "$both_cpus" linkmeter exec -- ./app
expect_bindings "0 0 $second_cpu $memory|1 1 $first_cpu $memory" \
    "${srun[@]}" -n 2 --cpu-bind="$masks" linkmeter exec -- ./app
expect_bindings "0 1 $second_cpu $memory|1 0 $first_cpu $memory" \
    "${srun[@]}" -n 2 --cpu-bind="$masks" --gpu-bind=map_gpu:1,0 linkmeter exec -- ./app
expect_bindings "$one_cpu_per_rank" \
    timeout 60 srun --exclusive -n 2 --gpus-per-task=1 --cpu-bind=none \
    taskset -c "$both_cpus" linkmeter exec -- ./app
expect_bindings "$one_cpu_per_rank" timeout 60 sh -c "$(get_advised_command .srun)"
