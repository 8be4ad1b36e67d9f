"""Trains EtriCA and exports it. Run it again to resume.

python -m etrica_jax.train --config configs/roc.py:no_cm --config.data.path=stories.csv
"""

import os
from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict

from common.base import cli
from common.commands.flags import parse_training_flags

__all__ = ["train"]


def train(
    config: ConfigDict,
    workdir: str | os.PathLike[str],
    *,
    on_log: Callable[[dict[str, Any]], None] | None = None,
) -> str:
    """Prepares the data, runs what is left of the training, and returns the model's folder.

    `on_log` is called with each line of `metrics.jsonl`, once it is written.
    """
    # Here and in `main`, so that --help is quick.
    from common.commands.train import train_and_export
    from etrica_jax.task import TASK

    return train_and_export(TASK, config, workdir, on_log)


def main(argv: cli.Arguments = None) -> None:
    args, config = parse_training_flags(__doc__, argv, "configs/roc.py")
    from common.commands.train import run_training
    from etrica_jax.task import TASK

    run_training(TASK, args, config)


if __name__ == "__main__":
    cli.run(main)
