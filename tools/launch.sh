#!/usr/bin/env bash
# Usage: launch.sh RANKS SCRIPT [arguments]. Runs a script of this folder under torchrun.
# NNODES, NODE_RANK, MASTER_ADDR and PORT mean what they do in MMPose.
set -euo pipefail
tools=$(dirname "$0")
if [ -z "${PYTHON:-}" ]; then
    # The environment that `make` built serves unless another one is active.
    PYTHON=python
    if [ -z "${VIRTUAL_ENV:-}${CONDA_PREFIX:-}" ] && [ -x "$tools/../.venv/bin/python" ]; then
        PYTHON=$tools/../.venv/bin/python
    fi
fi
if [ "$1" != 1 ]; then
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}  # torchrun's default, without its warning
fi
exec "$PYTHON" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    --nproc_per_node="$1" "$tools/$2" "${@:3}" --launcher pytorch
