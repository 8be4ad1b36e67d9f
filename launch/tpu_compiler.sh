#!/usr/bin/env bash
# Runs Python with the TPU compiler, for `train --compile-for`. It needs Linux, but no TPU.
#
#   launch/tpu_compiler.sh -m etrica_jax.train --config configs/roc.py --compile-for v5e:2x2
#
# The compiler lives in .venv-tpu, on top of .venv: wherever JAX finds it, JAX looks for a TPU.
TPU_SKIP_MDS_QUERY=1 exec "$(dirname "$0")/compiler.sh" tpu 'jax[tpu]' "$@"
