#!/usr/bin/env bash
# Sets up, then runs the tests. Arguments go to pytest: `-m slow` runs the slow tier.
set -euo pipefail
cd "$(dirname "$0")/.."

launch/setup.sh dev
exec .venv/bin/python -m pytest -n 2 --dist worksteal "$@"
