"""Reads word vectors in the text format of GloVe, word2vec and fastText."""

import itertools
import logging
import re
import statistics
from collections.abc import Container
from pathlib import Path

import numpy as np
from jaxtyping import Float

from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed
from common.text.streams import numbered_lines

log = logging.getLogger("storygen")

_HEADER = re.compile(r"\s*(\d+)\s+(\d+)")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SAMPLE = 20  # Lines that settle the width.


def read_glove(path: Path, wanted: Container[str] | None) -> dict[str, Float[np.ndarray, " width"]]:
    """Returns the vectors of the `wanted` words. Other lines' lengths are checked too.

    With None, only the first word is read, as a check of the format.
    """
    require(path.is_file(), f"{path}: no such file")
    require_unclaimed(path)
    lines = numbered_lines(path)
    sample = list(itertools.islice(lines, _SAMPLE))
    header = _HEADER.fullmatch(sample[0][1]) if sample else None
    if header:
        del sample[0]
    require(sample, f"{path}: holds no vectors")
    width = int(header[2]) if header else _width([line for _, line in sample])
    vectors, count = {}, 0
    for number, line in itertools.chain(sample, lines):
        count += 1
        try:
            word, values = _entry(line, width)
            if wanted is None or word in wanted:
                vectors[word] = np.array(values, np.float32)
                if not np.isfinite(vectors[word]).all():
                    raise ValueError("a number is not finite")
        except ValueError as error:
            raise UserError(f"{path}:{number}: expected a word and its vector: {error}") from None
        if wanted is None:
            return vectors
    if header and count != int(header[1]):
        log.warning("%s: its first line promises %s vectors, but it has %d", path, header[1], count)
    return vectors


def _width(lines: list[str]) -> int:
    """Finds how many numbers end most lines, as a word may end in one too: "route 66"."""
    ends = (itertools.takewhile(_NUMBER.fullmatch, reversed(line.split()[1:])) for line in lines)
    return statistics.mode(len(list(numbers)) for numbers in ends)


def _entry(line: str, width: int) -> tuple[str, list[str]]:
    if "\t" in line or "  " in line:
        line = re.sub("[ \t]+", " ", line)
    # A few of the 840B file's words have spaces in them, such as ". . .".
    word, *values = line.rsplit(" ", width)
    if width < 2 or len(values) < width:
        raise ValueError(f"found {len(values)} numbers" + (f", not {width}" if width > 1 else ""))
    if " " in word:
        word = word.strip(" ") or word
        if re.search(r" -?\d+\.\d+(?:e-?\d+)?$", word):
            raise ValueError(f"found more than {width} numbers")
    return word, values
