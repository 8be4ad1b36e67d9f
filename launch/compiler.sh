#!/usr/bin/env bash
# compiler.sh NAME REQUIREMENT ARGUMENTS...: what gpu_compiler.sh and tpu_compiler.sh share.
# Installs the requirement into .venv-NAME, on top of .venv, and runs Python there on the CPU.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
name=$1 requirement=$2
shift 2
own=$root/.venv-$name

wanted=$(cksum < "$root/constraints.txt")
if [ "$(cat "$own/installed" 2>/dev/null)" != "$wanted" ]; then
  "$root/launch/setup.sh"
  echo "Installing $requirement into .venv-$name" >&2
  "$root/.venv/bin/python" -m venv --without-pip "$own"
  packages='import sysconfig; print(sysconfig.get_path("purelib"))'
  "$root/.venv/bin/python" -c 'import sysconfig as s; print("import site; site.addsitedir(%r)" % s.get_path("purelib"))' \
    > "$("$own/bin/python" -c "$packages")/base.pth"
  "$own/bin/python" -m pip install --quiet --constraint "$root/constraints.txt" "$requirement" >&2
  echo "$wanted" > "$own/installed"
fi

JAX_PLATFORMS=cpu exec "$own/bin/python" "$@"
