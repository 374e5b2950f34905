#!/usr/bin/env bash
# Usage: dist_test.sh CONFIG CHECKPOINT RANKS [arguments of test.py]
set -euo pipefail
[ $# -ge 3 ] || { echo "Usage: $0 CONFIG CHECKPOINT RANKS [arguments of test.py]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" "$3" test.py "$1" "$2" "${@:4}"
