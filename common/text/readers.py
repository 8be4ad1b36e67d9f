"""Reads the stories of a file, or of standard input. Its name and content decide the layout."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from common.base.errors import UserError, require
from common.text import limits
from common.text.files import lines_of, name_of, read_text
from common.text.layouts import pairs, tables
from common.text.layouts.json_values import looks_like_json, read_json
from common.text.layouts.prose import read_prose
from common.text.reading import AS_USUAL, Reading
from common.text.sentences import ends_sentence, split_sentences
from common.text.story import Story

log = logging.getLogger("storygen")

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
TABLE_SUFFIXES = ".csv", ".tsv"

_UNKNOWN_HEADER = re.compile(r'"?\w+"?([,;]"?\w+"?)+\n')
_CELL_BORDER = re.compile(r'[.!?]"*[,;]"*[\w\[]')  # Prose would have a space after the comma.
_SURVEYED_STORIES = 100


def read_stories(path: Path, reading: Reading = AS_USUAL) -> list[Story]:
    stories = _read(path)
    require(stories, f"{name_of(path)}: holds no stories")
    for story in stories:
        if len(story.sentences) > limits.SENTENCES:
            raise UserError(f"{story.origin}: the story has over {limits.SENTENCES:,} sentences")
    _warn_of_surprises(stories)
    return stories


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _warn_of_surprises(stories: Sequence[Story]) -> None:
    """What a layout allows, but that more often means that it was mistaken for another."""
    first = stories[:_SURVEYED_STORIES]
    for what, found in {
        "several sentences are read as one": [
            x for x in first if any(len(split_sentences(own)) > 1 for own in x.sentences)
        ],
        "what may be a title is read as the first sentence": [
            x for x in first if ends_sentence(x.sentences[-1]) and not ends_sentence(x.sentences[0])
        ],
    }.items():
        if 2 * len(found) > len(first):
            log.warning("%s: here and in most stories, %s", found[0].origin, what)
    if uneven := [x for x in stories if x.plan and len(x.sentences) - 1 not in (0, len(x.plan))]:
        message = "%s: the events are not one for each later sentence (%d such stories)"
        log.warning(message, uneven[0].origin, len(uneven))


def _read(path: Path) -> list[Story]:
    role, suffix, name = (
        pairs.role_of(path) if path.exists() else None,
        suffix_of(path),
        name_of(path),
    )
    require(role != "events", f"{path}: holds only events; name the file of first sentences")
    if role in ("post", "source"):
        return pairs.read_pair(path)
    if role in ("wp_source", "wp_target"):
        return pairs.read_writing_prompts(path)

    text = read_text(path)
    if suffix in JSON_SUFFIXES or looks_like_json(text):
        return read_json(text, name)
    lines = lines_of(text, name)
    if header := tables.find_header(lines, suffix in TABLE_SUFFIXES):
        return tables.read_table(name, lines, *header)
    if _most(lines, lambda line: "\t" in line) or (suffix == ".tsv" and "\t" in text):
        return tables.read_tab_separated(name, lines)
    is_table = _UNKNOWN_HEADER.match(text) or _most(lines, _CELL_BORDER.search)
    require(
        not (is_table or (suffix == ".csv" and text.strip())),
        f"{name}:1: expected a header with the columns sentence1, sentence2, ..., or text",
    )
    return read_prose(name, lines)


def _most(lines: Sequence[str], holds: Callable[[str], object]) -> bool:
    found = [bool(holds(line)) for line in map(str.strip, lines) if line]
    return 2 * sum(found) > len(found)
