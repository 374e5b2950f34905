#!/usr/bin/env bash
# Usage: slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [arguments of train.py]
set -euo pipefail
[ $# -ge 4 ] || { echo "Usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [arguments of train.py]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch_slurm.sh" "$1" "$2" train.py "$3" --work-dir "$4" "${@:5}"
