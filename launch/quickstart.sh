#!/usr/bin/env bash
# Sets up, fine-tunes a model for a few minutes, and prints what it writes.
#
#   launch/quickstart.sh [etrica | shgn]
set -euo pipefail
cd "$(dirname "$0")/.."

case "$*" in
  "" | etrica | shgn) ;;
  *) echo "usage: launch/quickstart.sh [etrica | shgn]" >&2; exit 2 ;;
esac

# Compiling only the modules that are imported saves a minute.
PIP_COMPILE=false launch/setup.sh
# Each step maps much fresh memory, and huge pages spare most of the faults.
GLIBC_TUNABLES=${GLIBC_TUNABLES:-glibc.malloc.hugetlb=1} exec .venv/bin/python -m examples.quickstart "$@"
