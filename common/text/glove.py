"""Reads word vectors in GloVe's text format."""

from collections.abc import Container
from pathlib import Path

import numpy as np
from jaxtyping import Float

from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed


def read_glove(path: Path, wanted: Container[str] | None) -> dict[str, Float[np.ndarray, " width"]]:
    """The vectors of the `wanted` words. The rest of the file is checked but not kept.

    With None, only the first word is read, as a check of the format.
    """
    require(path.is_file(), f"{path}: no such file")
    require_unclaimed(path)
    vectors, width = {}, 0
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            try:
                line = raw.decode().removeprefix("\ufeff").rstrip()
                if not line:
                    continue
                width = width or line.count(" ")
                # A few of the 840B file's words have spaces in them.
                word, *values = line.rsplit(" ", width)
                if width < 2 or len(values) < width:
                    raise ValueError(f"found {len(values)} numbers")
                if wanted is None or word in wanted:
                    vectors[word] = np.array(values, np.float32)
                if wanted is None:
                    break
            except ValueError as error:
                raise UserError(
                    f"{path}:{number}: expected a word and its vector: {error}"
                ) from None
    require(width, f"{path}: holds no vectors")
    return vectors
