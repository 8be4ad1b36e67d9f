"""Writes a model of the `bart` variant as a folder that `transformers` loads in PyTorch.

python -m shgn_jax.export --model runs/shgn_roc-bart --output for-transformers
"""

import os

from common.base import cli
from common.base.errors import UserError
from common.commands.flags import export_parser

__all__ = ["export"]


def export(model: str | os.PathLike[str], output: str | os.PathLike[str]) -> str:
    """Returns `output`, which must be a new or empty folder."""
    # Here, so that --help is quick.
    from common.nn.bart import BartConfig
    from common.text.forms import TextForm
    from common.weights.export import Export
    from common.weights.for_transformers import NOT_PLAIN_BART, write_for_transformers
    from shgn_jax.models.shgn import Shgn, ShgnConfig

    ours = Export.open(model, "shgn")
    config, form = ours.setting("model", ShgnConfig), ours.setting("text", TextForm)
    if config.graph or not config.text_encoder:
        raise UserError(f"{model}: {NOT_PLAIN_BART}")
    context = form.to_corpus("Tom lost his dog. He looked all day. He heard a bark. He ran out.")
    return write_for_transformers(
        ours,
        BartConfig(config.vocab_size, config.text_encoder, config.decoder),
        ours.params(Shgn(config)),
        output,
        purpose="Writes the last sentence of a story.",
        form=form.name,
        source=f"<s> {context}</s>",
    )


def main(argv: cli.Arguments = None) -> None:
    args = export_parser(__doc__).parse_args(argv)
    print(export(args.model, args.output))


if __name__ == "__main__":
    cli.run(main)
