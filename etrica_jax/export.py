"""Writes a `bart` or `gpt2` model as a folder that `transformers` loads in PyTorch.

python -m etrica_jax.export --model runs/roc-bart --output for-transformers
"""

import os

from common.base import cli
from common.commands.flags import export_parser

__all__ = ["export"]


def export(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    architecture: str | None = None,
) -> str:
    """Returns `output`, which must be a new or empty folder."""
    from etrica_jax.writer import StoryWriter  # Here, so that --help is quick.

    return StoryWriter.export(model, output, architecture)


def main(argv: cli.Arguments = None) -> None:
    args = export_parser(__doc__).parse_args(argv)
    print(export(args.model, args.output, architecture=args.architecture))


if __name__ == "__main__":
    cli.run(main)
