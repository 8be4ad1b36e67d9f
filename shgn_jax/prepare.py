"""Builds the graphs, embeds their nodes and tokenises, once. So does `train`.

python -m shgn_jax.prepare --config configs/shgn_roc.py \\
    --config.data.path=stories.csv --config.data.conceptnet=assertions.csv.gz
python -m shgn_jax.prepare --config configs/shgn_roc.py --output data/shgn_roc
"""

import os

from ml_collections import ConfigDict

from common.base import cli
from common.commands.flags import prepare_parser

__all__ = ["prepare"]


def prepare(config: ConfigDict, *, output: str | os.PathLike[str] | None = None) -> str:
    """Fills the cache with the config's examples, unless it has them, and returns their folder.

    With `output`, a new or empty folder, it also writes the splits there, in the corpus' form and
    with their graphs, and returns that folder.
    """
    from shgn_jax.task import TASK  # Here, so that --help is quick.

    if output is not None:
        return TASK.write_data(config, output)
    return str(TASK.prepare(config).dataset.folders[0])


def main(argv: cli.Arguments = None) -> None:
    args, config = cli.parse_with_config(prepare_parser(__doc__), argv, "configs/shgn_roc.py")
    print(prepare(config, output=args.output))


if __name__ == "__main__":
    cli.run(main)
