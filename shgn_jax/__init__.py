"""SHGN (Wang et al. 2022): a story's ending from a graph of its sentences, words and concepts."""

import os
from typing import TYPE_CHECKING

from common.base.config import load_config

if TYPE_CHECKING:
    from shgn_jax.writer import EndingWriter

__all__ = ["load", "load_config"]


def load(
    model: str | os.PathLike[str],
    *,
    precision: str = "auto",
    architecture: str | None = None,
    step: int | None = None,
) -> "EndingWriter":
    """Opens a run folder, or an exported model or its hub name.

    `precision` is `float32`, `bfloat16`, or `auto` for bfloat16 on accelerators that have it.
    A model of your own needs its `architecture`, as `MODULE:CLASS`.
    An unfinished run gives its best checkpoint so far, and `step` chooses any that a run has kept.
    """
    from shgn_jax.writer import EndingWriter  # Here, so that importing the package is quick.

    return EndingWriter.load(model, precision, architecture, step)
