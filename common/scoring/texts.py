"""Reads the texts that are scored or rated: predictions, references, contexts and plans."""

import re
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any

from common.base.errors import require
from common.scoring.output import Output
from common.text import limits
from common.text.files import lines_of, name_of, read_text
from common.text.plans import parse_plan
from common.text.readers import JSON_SUFFIXES, read_stories, suffix_of
from common.text.reading import AS_USUAL, Reading


def read_outputs(
    predictions: Path,
    references: Path,
    contexts: Path | None = None,
    events: Path | None = None,
    reading: Reading = AS_USUAL,
) -> list[Output]:
    expected = read_texts(references)
    columns: list[Sequence[Any]] = [aligned_texts(predictions, references, expected), expected]
    for number, reference in enumerate(expected, 1):
        require(reference.strip(), f"{references}:{number}: the reference is empty")
    absent = [None] * len(expected)
    columns.append(aligned_texts(contexts, references, expected) if contexts else absent)
    columns.append(read_plans(events, references, expected) if events else absent)
    return list(map(Output, *columns))


def read_texts(path: Path, role: str = "prediction", reading: Reading = AS_USUAL) -> list[str]:
    """A text a line, where an empty line counts. Of a table or JSON, each story whole."""
    name, content = name_of(path), read_text(path)
    if _has_fields(path, content):
        texts = [" ".join(story.sentences) for story in read_stories(path)]
    else:
        texts = [" ".join(line.split()) for line in lines_of(content, name)]
    for number, text in enumerate(texts, 1):
        limit = limits.SCORED_WORDS
        require(text.count(" ") < limit, f"{name}:{number}: has over {limit:,} words")
    return texts


def aligned_texts(
    path: Path,
    other: Path | str,
    expected: Sized,
    role: str = "prediction",
    reading: Reading = AS_USUAL,
) -> list[str]:
    texts = read_texts(path)
    _require_aligned(path, texts, other, expected)
    return texts


def read_plans(path: Path, other: Path | str, expected: Sized) -> list[tuple[str, ...]]:
    """A plan a line, or the events of stories in a table or JSON, as `events` prints them."""
    name, content = name_of(path), read_text(path)
    if _has_fields(path, content):
        stories = read_stories(path)
        for story in stories:
            require(story.plan, f"{story.origin}: has no events")
        plans = [story.plan or () for story in stories]
    else:
        plans = [parse_plan(x, f"{name}:{n}") for n, x in enumerate(lines_of(content, name), 1)]
    _require_aligned(path, plans, other, expected)
    return plans


def _has_fields(path: Path, content: str) -> bool:
    # Stricter than for stories, since a model may start a text with any bracket.
    starts_with_field = re.match(r'[\s\[]*\{\s*"\w+"\s*:', content)
    return suffix_of(path) in (".csv", *JSON_SUFFIXES) or bool(starts_with_field)


def _require_aligned(path: Path, found: Sized, other: Path | str, expected: Sized) -> None:
    message = f"{name_of(path)} has {len(found)} lines but {other} has {len(expected)}"
    require(len(found) == len(expected), message)
