"""Prints three steps' losses and gradient norms for each mode on 1, 4 and 8 devices, as JSON.

A program, because the number of simulated devices is fixed once JAX has started.
"""

import importlib
import json
import sys

import jax
import numpy as np

from common.base.config import load_config
from common.base.sharding import Placement
from common.data.batches import Batches, batches_of
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from tests.support import random_params

package, spec = sys.argv[1:]
# Eleven stories fill no number of devices evenly, and leave some of eight with none.
config = load_config(spec, {"model.dropout": 0.0, "train.batch_size": 11})
model, _, dataset = prepared = importlib.import_module(f"{package}.task").TASK.prepare(config)
collator, settings, curves = prepared.collator(model), TrainSettings(0, **config.train), {}
for devices in (1, 4, 8):
    order = [*batches_of(np.arange(22), 11), np.arange(22, 27)]
    batches = Batches(dataset.split("train"), collator, order, settings.grid(devices))
    for mode in ("jit", "fsdp", "pmap"):
        step = TrainStep(collator, settings, 3, Placement(mode, jax.devices()[:devices]))
        state, curve = step.initial_state(random_params(model)), []
        for number, loaded in enumerate(batches):
            state, metrics = step(state, step.place(loaded.batch), number)
            curve.append([float(metrics["loss"]), float(metrics["grad_norm"])])
        embedding = state["params"]["vocabulary"]["embedding"]
        share = embedding.addressable_data(0).size / embedding.size
        curves[f"{mode} {devices}"] = {"curve": curve, "share": share}
print(json.dumps(curves))
