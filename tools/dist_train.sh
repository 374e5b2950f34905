#!/usr/bin/env bash
# Usage: dist_train.sh CONFIG RANKS [arguments of train.py]
# A rank is a GPU, or a CPU process where there is none.
set -euo pipefail
[ $# -ge 2 ] || { echo "Usage: $0 CONFIG RANKS [arguments of train.py]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" "$2" train.py "$1" "${@:3}"
