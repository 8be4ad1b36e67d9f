"""Reads the records and stories of files. Their names and content decide the layout."""

import re
from collections.abc import Sequence
from pathlib import Path

from common.base.errors import require
from common.text.files import lines_of, name_of, read_text, suffix_of
from common.text.layouts import pairs, tables
from common.text.layouts.arrow import ARROW_SUFFIXES, read_arrow
from common.text.layouts.json_values import read_json
from common.text.layouts.prose import read_prose
from common.text.reading import AS_USUAL, Reading
from common.text.records import stories_of, warn_of_surprises
from common.text.story import Story
from common.text.table import Rows, Table, is_running, most, report_skipped

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"

_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{"\]])')  # Not "[MALE] ran".
_CELL_BORDER = re.compile(r'[.!?]"*[,;]"*[\w\[]')  # Prose would have a space after the comma.
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_BARS = re.compile(r"(?<![<|])\|++(?!>)")


def read_stories(
    path: Path, reading: Reading = AS_USUAL, parts: Sequence[Path] = ()
) -> list[Story]:
    """Returns the stories of a file, or of the `parts` of a folder, and says what was read."""
    found = [read_rows(file, reading) for file in parts or [path]]
    layout = f"{found[0][0]}, in {len(found)} files" if found[1:] else found[0][0]
    rows = [row for _, own in found for row in own]
    report_skipped([origin for origin, x in rows if x == {"text": ""}], "an empty text")
    table = Table(name_of(path), layout, [row for row in rows if row[1] != {"text": ""}], reading)
    require(table.rows, f"{table.name}: holds no stories")
    stories, used = stories_of(table)
    first = f"sentences in the first: {len(stories[0].sentences)}"
    table.say("stories", used, first, expected=["wp_source"])
    warn_of_surprises(stories, table)
    return stories


def read_rows(path: Path, reading: Reading) -> tuple[str, Rows]:
    """Returns the name of a file's layout, and its records."""
    name, suffix, role = name_of(path), suffix_of(path), path.exists() and pairs.role_of(path)
    require(role != "events", f"{path}: holds only events; name the file of first sentences")
    if role and role in (*pairs.SECONDS, "wp_target"):
        return "paired lines", pairs.read_pair(path, role)
    if suffix in ARROW_SUFFIXES:
        return suffix[1:].title(), read_arrow(path)
    text = without_fences(read_text(path), name)
    if suffix in JSON_SUFFIXES or (_JSON.match(text) and not reading.layout):
        return "JSON", read_json(text, name, reading, are_stories=True)
    lines = lines_of(text, name)
    filled = [line for line in lines if line.strip()]
    if reading.separator and reading.named:
        cells = [(f"{name}:{n}", x.split(reading.separator)) for n, x in enumerate(lines, 1) if x]
        return "a table without a header", tables.without_header(cells, reading)
    top = [] if reading.unit == "file" and suffix == ".txt" else lines[:20]
    if header := tables.find_header(top, suffix, reading):
        return "a table", tables.under_header(name, lines, *header, gaps=False)
    if filled and not reading.layout:
        if most("\t" in x.strip() for x in filled) or (suffix == ".tsv" and "\t" in text):
            rows = tables.read_rows(name, lines, "\t")
            return "tab-separated", tables.without_header(rows, reading)
        is_header = re.fullmatch(r'"?\w+"?([,;]"?\w+"?)+', filled[0])
        if suffix == ".csv" or is_header or most(map(_CELL_BORDER.search, filled)):
            start, delimiter = lines.index(filled[0]), max(",;|", key=filled[0].count)
            if any(is_running(cell.strip('"')) for cell in filled[0].split(delimiter)):
                return "a table", tables.by_position(tables.read_rows(name, lines, delimiter))
            return "a table", tables.under_header(name, lines, start, delimiter, gaps=False)
        if most(map(_BARS.search, filled)):
            bars = _BARS.findall(text)[0]
            doubt = f"{name}: {bars} may separate sentences, or columns for {reading.prefix}fields"
            raise reading.ask(doubt, "layout", f"line:{bars}", "line")
    return read_prose(name, lines, reading)


def without_fences(text: str, name: str) -> str:
    """Returns the text with an empty line in place of each of Markdown's code fences."""
    report_skipped([name for _ in _FENCE.finditer(text)], "a code fence")
    return _FENCE.sub("", text)
