"""Scores a system's text against references."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common.cache import fingerprint
from common.errors import require
from common.scoring.overlap import bleu, rouge
from common.text.files import read_lines
from common.text.names import MASK

log = logging.getLogger("storygen")

_PROCEDURE = "v1|bleu:corpus,lower,punctuation-split|rouge:stemmed-f1"
_MARKS_OF_FORM = {"name masks": MASK, "split clitics": re.compile(r"\w (?:n't|'s)\b")}


def score(predictions: Sequence[str], references: Sequence[str]) -> dict[str, Any]:
    require(references, "there are no references to score against")
    for name, pattern in _MARKS_OF_FORM.items():
        found = [any(map(pattern.search, side)) for side in (predictions, references)]
        if found[0] != found[1]:
            side = "predictions" if found[0] else "references"
            log.warning("only the %s have %s; both should be in the corpus' form", side, name)
    return {
        "count": len(references),
        **bleu(predictions, references),
        **rouge(predictions, references),
        "signature": f"{_PROCEDURE}|references:{_hash(references)}",
    }


def score_files(predictions: Path, references: Path) -> dict[str, Any]:
    written, expected = read_lines(predictions), read_lines(references)
    require(
        len(written) == len(expected),
        f"{predictions} has {len(written)} lines but {references} has {len(expected)}",
    )
    return score(written, expected)


def _hash(references: Sequence[str]) -> str:
    return fingerprint(["".join(text.lower().split()) for text in references])[:12]
