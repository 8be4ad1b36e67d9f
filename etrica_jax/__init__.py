"""EtriCA (Tang et al. 2022): a story from its first sentence and a plan of events."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from etrica_jax.writer import StoryWriter

__all__ = ["load"]


def load(path: str | os.PathLike[str]) -> "StoryWriter":
    """Opens a run folder or an exported model."""
    from etrica_jax.writer import StoryWriter  # Here, so that importing the package is quick.

    return StoryWriter.load(path)
