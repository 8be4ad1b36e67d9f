#!/usr/bin/env bash
# Runs Python with XLA's GPU compiler, for `train --compile-for`. It needs Linux, but no card.
#
#   launch/gpu_compiler.sh -m etrica_jax.train --config configs/roc.py --compile-for h100:1
#
# The compiler takes 5 GB in .venv-gpu, on top of .venv, where PyTorch's CUDA files cannot meet it.
exec "$(dirname "$0")/compiler.sh" gpu 'jax[cuda12]' "$@"
