"""Writes a model as a folder for `transformers`, or keeps a step of a run as a model of ours.

python -m shgn_jax.export --model runs/shgn_roc-bart --output for-transformers
python -m shgn_jax.export --model runs/shgn_roc --step 500 --format storygen --output step-500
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
    step: int | None = None,
    format: str = "transformers",
) -> str:
    """Writes the model that `load` would open into `output`, a new or empty folder, and returns it.

    The `format` is `transformers`, for a plain BART, or `storygen`, for any model.
    """
    from shgn_jax.writer import EndingWriter  # Here, so that --help is quick.

    return EndingWriter.export(model, output, architecture, step, format)


def main(argv: cli.Arguments = None) -> None:
    args = export_parser(__doc__).parse_args(argv)
    options = {"architecture": args.architecture, "step": args.step, "format": args.format}
    print(export(args.model, args.output, **options))


if __name__ == "__main__":
    cli.run(main)
