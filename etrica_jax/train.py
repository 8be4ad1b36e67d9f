"""Trains EtriCA and exports it. Run it again to resume.

python -m etrica_jax.train --config configs/roc.py:no_cm --config.data.path=stories.csv

Variants: no_sen, no_cm, no_leading, no_events, bart; natural; tiny, demo, cpu.
"""

import logging
import math
import os

from ml_collections import ConfigDict

from common import cli
from common.nn.decoding import Decoding
from common.text.forms import TextForm
from common.training.loop import Trainer
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from common.training.sharding import Placement
from common.weights.checkpoint import Checkpoint
from etrica_jax.assembly import make_model, plan_stages
from etrica_jax.prepare import make_codec, prepare
from etrica_jax.task import EtricaTask
from etrica_jax.writer import StoryWriter

log = logging.getLogger("storygen")


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> str:
    """Prepares the data, runs what is left of every stage, and returns the model's folder."""
    settings, placement = (
        TrainSettings(config.seed, **config.train),
        Placement(config.parallel.mode),
    )
    decoding, run = Decoding(**config.decoding), RunFolder(workdir)
    model, checkpoint = make_model(config), Checkpoint.find(config.model.pretrained)

    prepared = prepare(config)
    splits = prepared.split("train"), prepared.split("val")
    codec = make_codec(checkpoint, TextForm(config.data.form, prepared.casing))
    max_sentences = max(math.isqrt(split.lengths["similarities"].max()) for split in splits)
    stages = plan_stages(config, EtricaTask(model, codec.special, max_sentences), checkpoint)

    run.claim(config, prepared.record)
    if run.finished:
        log.info("This run has already finished")
    else:
        params = Trainer(run, *splits, settings, placement).fit(stages)
        StoryWriter(model, params, codec, decoding, prepared.record).save(run.model)
    return str(run.model)


def main(argv: cli.Arguments = None) -> None:
    print(train(*cli.parse_training(__doc__, argv)))


if __name__ == "__main__":
    cli.run(main)
