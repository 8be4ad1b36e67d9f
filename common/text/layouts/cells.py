"""What every layout does with the text that it finds, and with what it passes over."""

import logging
import re
import unicodedata
from collections.abc import Sequence

from common.base.errors import UserError, require
from common.text import limits
from common.text.forms import STRAIGHT_QUOTES
from common.text.sentences import split_sentences

log = logging.getLogger("storygen")

_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ud800-\udfff]")


def tidy(text: str, origin: str) -> str:
    require(
        len(text) <= limits.LINE_CHARACTERS,
        f"{origin}: the story is over {limits.LINE_CHARACTERS:,} characters",
    )
    if stray := _NOT_TEXT.search(text):
        raise UserError(f"{origin}: holds {stray[0]!r}, which is not text")
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(STRAIGHT_QUOTES).replace("…", "...")
    return " ".join(text.split())


def as_sentences(cells: Sequence[str], origin: str) -> tuple[str, ...]:
    """Empty cells at the end only make a story shorter."""
    sentences = [tidy(cell, origin) for cell in cells]
    while sentences and not sentences[-1]:
        sentences.pop()
    require(sentences, f"{origin}: the story is empty")
    if "" in sentences:
        raise UserError(f"{origin}: sentence {sentences.index('') + 1} is empty")
    return tuple(sentences)


def sentences_in(text: str, origin: str) -> tuple[str, ...]:
    return as_sentences(split_sentences(tidy(text, origin)), origin)


def sentences_of_line(line: str, origin: str) -> tuple[str, ...]:
    """Between tabs, or else in running text."""
    cells = line.strip().split("\t")
    return as_sentences(cells, origin) if cells[1:] else sentences_in(line, origin)


def report_skipped(origins: Sequence[str], what: str) -> None:
    if origins:
        log.warning("%s: skipped %s (%d in all)", origins[0], what, len(origins))
