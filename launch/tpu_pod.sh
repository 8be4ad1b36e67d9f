#!/usr/bin/env bash
# Copies the last commit to every host of a Cloud TPU slice, sets up, and trains.
# The zone and project are gcloud's defaults. The run folder must be one that all hosts see.
# PYTHON names the hosts' interpreter, if their python3 is older than 3.11.
#
#   launch/tpu_pod.sh MY_TPU etrica_jax --config configs/roc.py --workdir gs://BUCKET/roc
set -euo pipefail
usage='usage: launch/tpu_pod.sh TPU_NAME etrica_jax|shgn_jax TRAIN_ARGUMENTS...'
tpu=${1:?$usage} package=${2:?$usage}
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git archive --prefix=storygen-jax/ --output="$scratch/storygen-jax.tar" HEAD
gcloud compute tpus tpu-vm scp "$scratch/storygen-jax.tar" "$tpu:" --worker=all

python=$(printf %q "${PYTHON:-python3}")
train=$(printf '%q ' -m "$package.train" "${@:3}" --config.parallel.platform=tpu --distributed)
gcloud compute tpus tpu-vm ssh "$tpu" --worker=all --command="tar -xf storygen-jax.tar &&
  cd storygen-jax && PYTHON=$python launch/setup.sh tpu && .venv/bin/python $train"
