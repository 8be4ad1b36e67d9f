#!/usr/bin/env bash
# Trains on every GPU of this host. CUDA_VISIBLE_DEVICES=0,1 takes only some.
#
#   launch/gpus.sh etrica_jax --config configs/roc.py
set -euo pipefail
package=${1:?usage: launch/gpus.sh etrica_jax|shgn_jax TRAIN_ARGUMENTS...}
root=$(cd "$(dirname "$0")/.." && pwd)

"$root/launch/setup.sh" cuda
exec "$root/.venv/bin/python" -m "$package.train" "${@:2}" --config.parallel.platform=gpu
