#!/bin/bash
# Tests only the GPUs of the job that has ended. In slurm.conf:
#   Epilog=/etc/slurm/linkmeter-epilog.sh
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE%/*}/linkmeter-common.sh"

if [[ ${CUDA_VISIBLE_DEVICES:-} == MIG-* ]]; then
    # Under MIG, Slurm numbers instances, not GPUs. The variable already selects the job's instances.
    check_and_drain --timeout 60s
elif [[ -n ${SLURM_JOB_GPUS:-} ]]; then
    # These variables use the runtime's device order, which may differ from PCI bus order.
    unset CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
    check_and_drain --timeout 60s --gpu "$SLURM_JOB_GPUS"
fi
