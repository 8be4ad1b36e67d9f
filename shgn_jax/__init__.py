"""SHGN (Wang et al. 2022): a story's ending from a graph of its sentences, words and concepts."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shgn_jax.writer import EndingWriter

__all__ = ["load"]


def load(path: str | os.PathLike[str]) -> "EndingWriter":
    """Opens a run folder or an exported model."""
    from shgn_jax.writer import EndingWriter  # Here, so that importing the package is quick.

    return EndingWriter.load(path)
