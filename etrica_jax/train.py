"""Trains EtriCA and exports it. Run it again to resume.

python -m etrica_jax.train --config configs/roc.py:no_cm --config.data.path=stories.csv

Variants: no_sen, no_cm, no_leading, no_events, bart, hint; natural; tiny, demo, cpu.
"""

import os

from ml_collections import ConfigDict

from common import cli
from common.train_command import train_command
from common.training.run import train_and_export
from etrica_jax.assembly import assemble


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> str:
    """Prepares the data, runs what is left of the training, and returns the model's folder."""
    return train_and_export(config, workdir, assemble)


def main(argv: cli.Arguments = None) -> None:
    train_command(__doc__, argv, assemble)


if __name__ == "__main__":
    cli.run(main)
