"""Writes a model of the `bart` variant as a folder that `transformers` loads in PyTorch.

python -m etrica_jax.export --model runs/roc-bart --output for-transformers
"""

import os

from common.base import cli
from common.base.errors import require
from common.commands.flags import export_parser

__all__ = ["export"]


def export(model: str | os.PathLike[str], output: str | os.PathLike[str]) -> str:
    """Returns `output`, which must be a new or empty folder."""
    # Here, so that --help is quick.
    from common.text.forms import TextForm
    from common.weights.export import Export
    from common.weights.for_transformers import NOT_PLAIN_BART, write_for_transformers
    from etrica_jax.models.etrica import Etrica, EtricaConfig

    ours = Export.open(model, "etrica")
    config, form = ours.setting("model", EtricaConfig), ours.setting("text", TextForm)
    require(config == config.as_plain_bart(), f"{model}: {NOT_PLAIN_BART}")
    context = form.to_corpus("Tom lost his dog.")
    return write_for_transformers(
        ours,
        config.bart,
        ours.params(Etrica(config)),
        output,
        purpose="Writes a story from its first sentence and a plan of events.",
        form=form.name,
        source=f"<s> {context}</s><s>[EVENT_s] searched park[EVENT_sep] found dog[EVENT_e]</s>",
    )


def main(argv: cli.Arguments = None) -> None:
    args = export_parser(__doc__).parse_args(argv)
    print(export(args.model, args.output))


if __name__ == "__main__":
    cli.run(main)
