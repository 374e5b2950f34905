#!/usr/bin/env bash
# Usage: launch_slurm.sh PARTITION JOB_NAME SCRIPT [arguments]. Runs a script of this folder on GPUs.
# GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS mean what they do in MMPose.
set -euo pipefail
per_node=${GPUS_PER_NODE:-8}
read -ra extra <<< "${SRUN_ARGS:-}"
exec srun --partition="$1" --job-name="$2" --gres="gpu:$per_node" --ntasks="${GPUS:-8}" \
    --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 \
    ${extra[@]+"${extra[@]}"} "${PYTHON:-python}" -u "$(dirname "$0")/$3" "${@:4}" --launcher slurm
