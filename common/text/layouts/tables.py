"""Tables: with a header that names the columns, or with a sentence between each pair of tabs."""

import csv
import itertools
import logging
import re
from collections.abc import Sequence

from common.base.errors import UserError, require
from common.text import limits
from common.text.layouts.cells import as_sentences, report_skipped, sentences_in
from common.text.layouts.records import field_name, holds_story, is_read, story_from
from common.text.sentences import ends_sentence
from common.text.story import Story

log = logging.getLogger("storygen")

Rows = list[tuple[str, list[str]]]
"""Each row's origin and cells."""

_HEADER_WITHIN = 20  # Lines.
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+"(?![^\t\n])')


def find_header(lines: Sequence[str], is_table: bool) -> tuple[int, str] | None:
    """Its index and delimiter. Unless the file's name says table, it needs two columns."""
    found = []
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        delimiter = max(",\t;|", key=line.count)
        cells = [cell.strip().strip('"') for cell in line.split(delimiter)]
        is_heading = (is_table or len(cells) > 1) and not any(map(ends_sentence, cells))
        if is_heading and holds_story(list(map(field_name, cells))):
            found.append((-sum(map(bool, cells)), index, delimiter))
    return min(found)[1:] if found else None  # The fullest, as a title may be "Story" too.


def read_table(name: str, lines: Sequence[str], start: int, delimiter: str) -> list[Story]:
    above = [f"{name}:{number}" for number, line in enumerate(lines[:start], 1) if line.strip()]
    report_skipped(above, "a line above the header")
    body = [""] * start + list(lines[start:])
    quoted = delimiter != "\t" or _is_quoted(name, body)
    (header_origin, header), *rows = read_rows(name, body, delimiter, quoted, start)
    names = [field_name(cell.strip('"')) for cell in header]
    read = [name for name in names if is_read(name)]
    require(len(set(read)) == len(read), f"{header_origin}: two columns hold the same thing")
    width = max(place for place, cell in enumerate(header, 1) if cell.strip())

    report_skipped([origin for origin, row in rows if row == header], "a repeated header")
    stories = []
    for origin, row in (pair for pair in rows if pair[1] != header):
        fits = len(row) >= width and not "".join(row[len(header) :]).strip()
        require(fits, f"{origin}: {len(row)} cells under {len(header)} columns")
        stories.append(story_from(dict(zip(names, row, strict=False)), origin))
    return stories


def read_tab_separated(name: str, lines: Sequence[str]) -> list[Story]:
    """Without a header. A line that has no tab is running text."""
    rows = read_rows(name, lines, "\t", _is_quoted(name, lines))
    titles = list(itertools.takewhile(lambda row: not any(map(ends_sentence, row[1])), rows))
    if 2 * len(titles) <= len(rows):  # Or else nothing here is punctuated.
        report_skipped([origin for origin, _ in titles], "a title or heading")
        rows = rows[len(titles) :]
        _require_sentences_in_each_column(rows)
    return [
        Story(as_sentences(row, origin) if row[1:] else sentences_in(row[0], origin), origin)
        for origin, row in rows
    ]


def read_rows(
    name: str, lines: Sequence[str], delimiter: str, quoted: bool = True, start: int = 0
) -> Rows:
    """The rows from line `start` on, less the empty ones."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines[start:]),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows, empty, origin = [], [], f"{name}:{start + 1}"
    try:
        for row in reader:
            if "".join(row).strip():
                rows.append((origin, row))
            else:
                empty.append(origin)
            origin = f"{name}:{start + reader.line_num + 1}"
    except csv.Error as error:
        raise UserError(f"{origin}: not valid CSV: {error}; check its quotes") from None
    report_skipped(empty, "an empty line")
    return rows


def _is_quoted(name: str, lines: Sequence[str]) -> bool:
    """Whether a spreadsheet put the quotes of a tab-separated file there, or the story's author."""
    text = "\n".join(line.rstrip(" ") for line in lines)
    quoted, rest = _QUOTED_CELL.findall(text), _QUOTED_CELL.sub("", text)
    if '"' in rest or not quoted:
        return False
    is_needed = any('"' in cell[1:-1] or ("\n" in cell and "\t" not in cell) for cell in quoted)
    is_for_commas = len(quoted) > 1 and "," not in rest and all("," in cell for cell in quoted)
    if is_needed or is_for_commas or not any(map(str.isalpha, rest)):
        return True
    line = text.count("\n", 0, text.index(quoted[0])) + 1
    log.warning("%s:%d: the quotes around a whole cell are kept, as part of the story", name, line)
    return False


def _require_sentences_in_each_column(rows: Rows) -> None:
    columns = itertools.zip_longest(*(row[:_HEADER_WITHIN] for _, row in rows), fillvalue="")
    for number, column in enumerate(columns, 1):
        cells = [cell for cell in column if cell.strip()]
        require(
            len(cells) < max(len(rows), 2) or 2 * sum(map(ends_sentence, cells)) >= len(cells),
            f"{rows[0][0]}: column {number} seems to hold ids or titles, and not sentences; "
            "add a header that names the sentences' columns sentence1, sentence2, ...",
        )
