#!/usr/bin/env bash
# Runs Python with the TPU compiler, for `train --compile-for`. It needs Linux, but no TPU.
#
#   launch/tpu_compiler.sh -m etrica_jax.train --config configs/roc.py --compile-for v5e:2x2
#
# The compiler lives in .venv-tpu, on top of .venv: wherever JAX finds it, JAX looks for a TPU.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tpu=$root/.venv-tpu

wanted=$(cksum < "$root/constraints.txt")
if [ "$(cat "$tpu/installed" 2>/dev/null)" != "$wanted" ]; then
  "$root/launch/setup.sh"
  echo "Installing the TPU compiler into .venv-tpu" >&2
  "$root/.venv/bin/python" -m venv --without-pip "$tpu"
  packages='import sysconfig; print(sysconfig.get_path("purelib"))'
  "$root/.venv/bin/python" -c 'import sysconfig as s; print("import site; site.addsitedir(%r)" % s.get_path("purelib"))' \
    > "$("$tpu/bin/python" -c "$packages")/base.pth"
  "$tpu/bin/python" -m pip install --quiet --constraint "$root/constraints.txt" 'jax[tpu]' >&2
  echo "$wanted" > "$tpu/installed"
fi

JAX_PLATFORMS=cpu TPU_SKIP_MDS_QUERY=1 exec "$tpu/bin/python" "$@"
