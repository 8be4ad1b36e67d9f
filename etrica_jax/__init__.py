"""EtriCA (Tang et al. 2022): a story from its first sentence and a plan of events."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from etrica_jax.writer import StoryWriter

__all__ = ["load"]


def load(path: str | os.PathLike[str]) -> "StoryWriter":
    """Opens a run folder, an exported model, or a checkpoint of the paper's authors."""
    from etrica_jax import released, writer  # Here, so that importing the package is quick.

    folder = released.find(path)
    return released.read(folder) if folder else writer.StoryWriter.load(path)
