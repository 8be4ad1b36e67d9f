#!/usr/bin/env bash
# Trains on several GPU nodes, with a process for each GPU. A requeued job resumes.
# Run `launch/setup.sh cuda` first, and submit from the checkout, which the nodes must share:
#
#   sbatch --nodes=2 launch/slurm.sh etrica_jax --config configs/roc.py
#
#SBATCH --job-name=storygen
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --requeue
set -euo pipefail
package=${1:?usage: sbatch launch/slurm.sh etrica_jax|shgn_jax TRAIN_ARGUMENTS...}

srun .venv/bin/python -m "$package.train" "${@:2}" --config.parallel.platform=gpu --distributed
