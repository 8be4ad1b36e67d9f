"""Trains SHGN and exports it. Run it again to resume.

python -m shgn_jax.train --config configs/shgn_roc.py:no_clue --config.data.path=stories.csv

Variants: no_global, no_knowledge, no_word, sbert, lstm, no_multitask, no_sentiment, no_clue;
shuffled_knowledge; hybrid, bart; tiny, demo, cpu.
"""

import logging
import os

from etils import epath
from ml_collections import ConfigDict

from common import cli
from common.nn.decoding import Decoding
from common.text.forms import TextForm
from common.training.loop import Trainer
from common.training.run_folder import RunFolder
from common.training.settings import TrainSettings
from common.training.sharding import Placement
from common.training.task import Stage
from shgn_jax.assembly import feature_table, fit_to_features, initial_params, make_model
from shgn_jax.prepare import make_codec, prepare
from shgn_jax.reader import GraphReader
from shgn_jax.task import ShgnTask
from shgn_jax.writer import EndingWriter

log = logging.getLogger("storygen")


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> str:
    """Prepares the data, runs what is left of the training, and returns the model's folder."""
    settings, placement = (
        TrainSettings(config.seed, **config.train),
        Placement(config.parallel.mode),
    )
    decoding, run = Decoding(**config.decoding), RunFolder(workdir)
    model = make_model(config)

    prepared = prepare(config)
    codec = make_codec(config, TextForm(config.data.form, prepared.casing))
    model = fit_to_features(model, config, prepared)
    task = ShgnTask(model, codec.special, feature_table(config, prepared))
    stage = Stage(
        "shgn", 1.0, task, lambda _: initial_params(config, model, codec.tokenizer, prepared)
    )

    run.claim(config, prepared.record)
    if run.finished:
        log.info("This run has already finished")
    else:
        splits = prepared.split("train"), prepared.split("val")
        params = Trainer(run, *splits, settings, placement).fit([stage])
        reader = GraphReader.load(epath.Path(prepared.folder)) if model.config.graph else None
        EndingWriter(model, params, codec, reader, decoding, prepared.record).save(run.model)
    return str(run.model)


def main(argv: cli.Arguments = None) -> None:
    print(train(*cli.parse_training(__doc__, argv)))


if __name__ == "__main__":
    cli.run(main)
