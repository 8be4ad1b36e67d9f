"""Trains SHGN and exports it. Run it again to resume.

python -m shgn_jax.train --config configs/shgn_roc.py:no_clue --config.data.path=stories.csv

Variants: no_global, no_knowledge, no_word, sbert, lstm, no_multitask, no_sentiment, no_clue;
shuffled_knowledge; hybrid, bart; tiny, demo, cpu.
"""

import logging
import os
from typing import Any

from etils import epath
from ml_collections import ConfigDict

from common import cli
from common.nn.decoding import Decoding
from common.runtime import find_devices
from common.sharding import Placement
from common.train_command import train_command
from common.training.loop import Trainer
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from shgn_jax.assembly import assemble
from shgn_jax.reader import GraphReader
from shgn_jax.writer import EndingWriter

log = logging.getLogger("storygen")


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> str:
    """Prepares the data, runs what is left of the training, and returns the model's folder."""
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
        reader = GraphReader.load(epath.Path(prepared.folder)) if model.config.graph else None
        run.export(EndingWriter(model, params, codec, reader, decoding, prepared.record).save)
    return str(run.model)


def main(argv: cli.Arguments = None) -> None:
    train_command(__doc__, argv, train, assemble)


if __name__ == "__main__":
    cli.run(main)
