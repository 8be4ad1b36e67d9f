"""Builds the graphs, embeds their nodes and tokenises, once. So does `train`.

python -m shgn_jax.prepare --config configs/shgn_roc.py \\
    --config.data.path=stories.csv --config.data.conceptnet=assertions.csv.gz
"""

from ml_collections import ConfigDict

from common.base import cli

__all__ = ["prepare"]


def prepare(config: ConfigDict) -> str:
    """Fills the cache with the config's examples, unless it has them, and returns their folder."""
    from shgn_jax.task import TASK  # Here, so that --help is quick.

    return str(TASK.prepare(config).dataset.folders[0])


def main(argv: cli.Arguments = None) -> None:
    _, config = cli.parse_with_config(cli.make_parser(__doc__), argv, "configs/shgn_roc.py")
    print(prepare(config))


if __name__ == "__main__":
    cli.run(main)
