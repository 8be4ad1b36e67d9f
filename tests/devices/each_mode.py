"""Prints three steps' losses and gradient norms, as JSON, for each argument such as "fsdp 4".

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

package, spec, *steps = sys.argv[1:]
# Eleven stories fill no number of devices evenly, and leave some of eight with none.
config = load_config(spec, {"model.dropout": 0.0, "train.batch_size": 11})
model, _, dataset = prepared = importlib.import_module(f"{package}.task").TASK.prepare(config)
collator, settings, curves = prepared.collator(model), TrainSettings(0, **config.train), {}
order = [*batches_of(np.arange(22), 11), np.arange(22, 27)]
for name in steps:
    mode, devices = name.split()[0], int(name.split()[1])
    batches = Batches(dataset.split("train"), collator, order, settings.grid(devices))
    step = TrainStep(collator, settings, 3, Placement(mode, jax.devices()[:devices]))
    state, curve = step.initial_state(random_params(model)), []
    for number, loaded in enumerate(batches):
        state, metrics = step(state, step.place(loaded.batch), number)
        curve.append([float(metrics["loss"]), float(metrics["grad_norm"])])
    embedding = state["params"]["vocabulary"]["embedding"]
    curves[name] = {"curve": curve, "share": embedding.addressable_data(0).size / embedding.size}
print(json.dumps(curves))
