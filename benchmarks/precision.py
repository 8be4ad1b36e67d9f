"""How closely training in bfloat16 follows float32, from bart-base on the bundled sample.

python -m benchmarks.precision --steps 50
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from common.training.run import Assemble
from jaxtyping import Float
from ml_collections import ConfigDict

from common.base import cli
from common.base.config import load_config
from common.base.sharding import Placement
from common.data.batches import Batches
from common.data.order import ShuffledBatches
from common.training.settings import TrainSettings
from common.training.step import TrainStep
from etrica_jax import assembly

Losses = Float[np.ndarray, " steps"]


def training_losses(
    config: ConfigDict, assemble: Assemble, steps: int, devices: Sequence[Any] | None = None
) -> Losses:
    """Of the last stage, trained alone."""
    (*_, stage), prepared, *_ = assemble(config)
    settings, split = TrainSettings(0, **config.train), prepared.split("train")
    step = TrainStep(stage.task, settings, steps, Placement(config.parallel.mode, devices))
    order = ShuffledBatches(len(split), settings.batch_size, 0, range(steps))
    state, losses = step.initial_state(stage.initial_params(None)), list[float]()
    for loaded in Batches(split, stage.task, order, settings.grid(step.placement.devices)):
        state, metrics = step(state, step.place(loaded.batch), len(losses))
        losses.append(float(metrics["loss"]))
    return np.array(losses)


def losses_in(precision: str, steps: int) -> Losses:
    settings = {"model.dropout": 0.0, "train.batch_size": 1, "train.precision": precision}
    config = load_config("configs/roc.py:demo,bart", settings)
    return training_losses(config, assembly.assemble, steps)


def main(argv: cli.Arguments = None) -> None:
    parser = cli.make_parser(__doc__)
    parser.add_argument("--steps", type=cli.positive_int, default=50, metavar="N")
    steps = parser.parse_args(argv).steps
    full, half = losses_in("float32", steps), losses_in("bfloat16", steps)
    print(f"float32's loss goes from {full[0]:.2f} to {full[-10:].mean():.2f} (the last ten steps)")
    print(f"bfloat16's differs by {np.abs(half / full - 1).mean():.2%} on average")


if __name__ == "__main__":
    cli.run(main)
