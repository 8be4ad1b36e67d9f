"""Reads stories from a file. Its name and header decide the layout."""

import csv
import json
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from common.errors import UserError, require
from common.text.files import read_lines
from common.text.sentences import split_sentences
from common.text.story import Story

log = logging.getLogger("storygen")

# The suffix of a file of beginnings, and that of the file that continues them line by line.
PAIRS = {".post": ".response", ".source": ".target"}
SUFFIXES = (".tsv", ".csv", ".jsonl", ".txt", *PAIRS)

_HEADER = re.compile(r'(^|[,;\t])"?(input)?sentence[ _]?1"?([,;\t]|$)', re.IGNORECASE)


def read_stories(path: Path) -> list[Story]:
    suffix = path.suffix.lower()
    require(suffix != ".json", f"{path}: write JSON as a .jsonl file, with one story a line")
    lines = read_lines(path)
    if path.suffix in PAIRS and partner(path).exists():
        stories = list(_read_pair(path, lines))
    elif suffix == ".jsonl":
        stories = [_from_json(line, origin) for origin, line in _filled(path, lines)]
    elif suffix == ".csv" or (lines and _HEADER.search(lines[0])):
        stories = list(_read_table(path, lines))
    else:
        stories = [Story(_sentences(line, origin), origin) for origin, line in _filled(path, lines)]
    require(stories, f"{path}: holds no stories")
    return stories


def partner(path: Path) -> Path:
    return path.with_suffix(PAIRS[path.suffix])


def _filled(path: Path, lines: list[str]) -> list[tuple[str, str]]:
    filled = [(f"{path}:{number}", line) for number, line in enumerate(lines, 1) if line.strip()]
    if len(filled) < len(lines):
        log.warning("%s: skipped %d empty lines", path, len(lines) - len(filled))
    return filled


def _cells(cells: Sequence[str], origin: str) -> tuple[str, ...]:
    sentences = tuple(" ".join(cell.split()) for cell in cells)
    require(sentences, f"{origin}: the story is empty")
    if "" in sentences:
        raise UserError(f"{origin}: sentence {sentences.index('') + 1} is empty")
    return sentences


def _sentences(line: str, origin: str) -> tuple[str, ...]:
    line = line.rstrip()
    return _cells(line.split("\t") if "\t" in line else split_sentences(line), origin)


def _read_pair(path: Path, beginnings: list[str]) -> Iterator[Story]:
    rests = read_lines(partner(path))
    require(
        len(beginnings) == len(rests),
        f"{path} has {len(beginnings)} lines but {partner(path)} has {len(rests)}",
    )
    for number, (beginning, rest) in enumerate(zip(beginnings, rests, strict=True), 1):
        origin, rest_origin = f"{path}:{number}", f"{partner(path)}:{number}"
        if path.suffix == ".post":
            sentences = _sentences(beginning, origin) + _cells([rest], rest_origin)
        else:
            sentences = _cells([beginning], origin) + _sentences(rest, rest_origin)
        yield Story(sentences, origin, ending_marked=path.suffix == ".post")


def _read_table(path: Path, lines: list[str]) -> Iterator[Story]:
    """The official ROCStories and Story Cloze tables."""
    rows = _rows(path, lines)
    header_origin, names = next(rows, (f"{path}:1", []))
    header = [re.sub(r"[\s_]", "", name).lower().removeprefix("input") for name in names]
    numbered = [name for name in header if re.fullmatch(r"sentence\d+", name)]
    columns = [f"sentence{number}" for number in range(1, len(numbered) + 1)]
    require(
        numbered and set(numbered) == set(columns),
        f"{header_origin}: expected a header with the columns sentence1, sentence2, ...",
    )
    for origin, row in rows:
        require(len(row) == len(header), f"{origin}: {len(row)} cells under {len(header)} columns")
        cells = dict(zip(header, row, strict=True))
        sentences = [cells[name] for name in columns]
        if any(name.startswith("randomfifthsentence") for name in header):
            yield _cloze_story(sentences, cells, origin)
        else:
            yield Story(_cells(sentences, origin), origin)


def _rows(path: Path, lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    delimiter = max(",\t;", key="".join(lines[:1]).count)
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=True)
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield f"{path}:{reader.line_num}", row
    except csv.Error as error:
        raise UserError(f"{path}:{reader.line_num}: not valid CSV: {error}") from None


def _cloze_story(context: list[str], cells: dict[str, str], origin: str) -> Story:
    answer = cells.get("answerrightending", "").strip()
    require(answer in ("1", "2"), f"{origin}: AnswerRightEnding is {answer!r}, not 1 or 2")
    endings = [cells.get(f"randomfifthsentencequiz{n}", "") for n in (answer, 3 - int(answer))]
    *sentences, wrong = _cells(context + endings, origin)
    return Story(tuple(sentences), origin, ending_marked=True, wrong_ending=wrong)


def _from_json(line: str, origin: str) -> Story:
    try:
        record = json.loads(line)
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(f"{origin}: not valid JSON: {error}") from None
    require(isinstance(record, dict), f"{origin}: expected a JSON object")
    for key in ("sentences", "events"):
        value = record.get(key, [])
        is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        require(is_texts, f'{origin}: "{key}" must be a list of strings')
    if "sentences" in record:
        sentences = _cells(record["sentences"], origin)
    else:
        text = record.get("text", record.get("context"))
        require(isinstance(text, str), f'{origin}: expected "sentences", "text" or "context"')
        is_opening = "text" not in record and "events" in record
        sentences = _cells([text], origin) if is_opening else _sentences(text, origin)
    if "events" not in record:
        return Story(sentences, origin)
    plan = tuple(record["events"])
    covers_first_sentence = len(plan) == len(sentences) > 1
    return Story(sentences, origin, plan[1:] if covers_first_sentence else plan)
