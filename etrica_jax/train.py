"""Trains EtriCA and exports it. Run it again to resume.

python -m etrica_jax.train --config configs/roc.py:no_cm --config.data.path=stories.csv

Variants: no_sen, no_cm, no_leading, no_events, bart; natural; tiny, demo, cpu.
"""

import logging
import os
from typing import Any

from ml_collections import ConfigDict

from common import cli
from common.nn.decoding import Decoding
from common.runtime import find_devices
from common.sharding import Placement
from common.train_command import train_command
from common.training.loop import Trainer
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from etrica_jax.assembly import assemble
from etrica_jax.writer import StoryWriter

log = logging.getLogger("storygen")


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> str:
    """Prepares the data, runs what is left of every stage, and returns the model's folder."""
    settings, decoding = TrainSettings(config.seed, **config.train), Decoding(**config.decoding)
    placement = Placement(config.parallel.mode, find_devices(config.parallel.platform))
    stages, prepared, codec = assemble(config)
    run = RunFolder(workdir)
    run.claim(config, prepared.record)
    if run.finished:
        log.info("This run has already finished")
    else:
        splits = prepared.split("train"), prepared.split("val")
        params = Trainer(run, *splits, settings, placement).fit(stages)
        model: Any = stages[-1].task.model
        run.export(StoryWriter(model, params, codec, decoding, prepared.record).save)
    return str(run.model)


def main(argv: cli.Arguments = None) -> None:
    train_command(__doc__, argv, train, assemble)


if __name__ == "__main__":
    cli.run(main)
