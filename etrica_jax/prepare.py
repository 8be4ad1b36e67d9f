"""Extracts events and their graph, compares sentences and tokenises, once. So does `train`.

python -m etrica_jax.prepare --config configs/roc.py --config.data.path=stories.csv
python -m etrica_jax.prepare --config configs/roc.py --output data/roc
"""

import os

from ml_collections import ConfigDict

from common.base import cli
from common.commands.flags import prepare_parser

__all__ = ["prepare"]


def prepare(config: ConfigDict, *, output: str | os.PathLike[str] | None = None) -> str:
    """Fills the cache with the config's examples, unless it has them, and returns their folder.

    With `output`, a new or empty folder, it also writes the splits there, in the corpus' form and
    with their events, in the layout of the paper's authors, and returns that folder.
    """
    from etrica_jax.task import TASK  # Here, so that --help is quick.

    if output is not None:
        return TASK.write_data(config, output)
    return str(TASK.prepare(config).dataset.folders[0])


def main(argv: cli.Arguments = None) -> None:
    args, config = cli.parse_with_config(prepare_parser(__doc__), argv, "configs/roc.py")
    print(prepare(config, output=args.output))


if __name__ == "__main__":
    cli.run(main)
