#!/usr/bin/env bash
# Sets up, then runs the tests. Arguments go to pytest: `-m slow` runs the slow tier.
set -euo pipefail
cd "$(dirname "$0")/.."

launch/setup.sh dev
export GLIBC_TUNABLES=${GLIBC_TUNABLES:-glibc.malloc.hugetlb=1} # Fewer page faults, on Linux.
exec .venv/bin/python -m pytest -n 2 --dist worksteal "$@"
