"""Reads ConceptNet's edges as a stream, from the official dump or from a file of triples."""

import itertools
import logging
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from tqdm.auto import tqdm

from common.base.errors import UserError, require
from common.text.streams import numbered_lines
from shgn_jax.graphs.triple_layout import TripleLayout, relation_name

log = logging.getLogger("storygen")

Edge = tuple[str, str, str]
"""A head, a relation and a tail."""

_SAMPLE = 1000  # Lines that settle the layout.


def read_edges(path: Path) -> Iterator[Edge]:
    """Yields each English edge, with its ends in lower case and spaces between their words."""
    lines = numbered_lines(path)
    sample = list(itertools.islice(lines, _SAMPLE))
    require(sample, f"{path}: holds no English edges")
    layout = None
    if not sample[0][1].lstrip().startswith("/a/"):
        layout = TripleLayout.of(sample, path)
        log.info("%s: read as %s", path.name, layout)
    english, foreign, false = 0, 0, 0
    every = itertools.chain(sample, lines)
    progress = tqdm(every, f"Reading {path.name}", unit=" lines", unit_scale=True, delay=2)
    for number, line in layout.rows(progress, path) if layout else progress:
        try:
            start, relation, end, weight = layout.read(line) if layout else _assertion(line)
            head, tail = _english_term(start), _english_term(end)
        except UserError as error:
            raise UserError(f"{path}:{number}: {error}") from None
        if weight <= 0:  # Data sets for completing a graph mark their false triples so.
            false += 1
        elif head and tail:
            english += 1
            yield head, relation_name(relation), tail
        else:
            foreign += 1
    if false:
        log.warning("%s: left out %d triples with a weight of 0 or less", path, false)
    require(english, f"{path}: holds no English edges")
    log.info("%s: %d English edges, %d others left out", path.name, english, foreign)


def _assertion(line: str) -> tuple[str, str, str, float]:
    fields = line.lstrip().split("\t", 4)
    require(len(fields) == 5, "expected the five tab-separated fields of a ConceptNet assertion")
    return fields[2], fields[1], fields[3], 1.0


def _english_term(text: str) -> str | None:
    if text.startswith("/c/en/"):
        text = text.split("/")[3]  # After the term come its part of speech and sense.
    elif text.startswith("/c/") or "://" in text:
        return None
    require(text.strip(), "a concept is empty")
    if not text.isascii():  # As a story's words are.
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.replace("_", " ").strip().lower() or text
