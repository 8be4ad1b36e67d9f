"""EtriCA (Tang et al. 2022): a story from its first sentence and a plan of events."""

import os
from typing import TYPE_CHECKING

from common.base.config import load_config

if TYPE_CHECKING:
    from etrica_jax.writer import StoryWriter

__all__ = ["load", "load_config"]


def load(
    model: str | os.PathLike[str],
    *,
    precision: str = "auto",
    architecture: str | None = None,
    step: int | None = None,
) -> "StoryWriter":
    """Opens a run folder, an exported model or its hub name, or the paper's authors' checkpoint.

    `precision` is `float32`, `bfloat16`, or `auto` for bfloat16 on accelerators that have it.
    A model of your own needs its `architecture`, as `MODULE:CLASS`.
    An unfinished run gives its best checkpoint so far, and `step` chooses any that a run has kept.
    """
    from etrica_jax.writer import StoryWriter  # Here, so that importing the package is quick.

    return StoryWriter.load(model, precision, architecture, step)
