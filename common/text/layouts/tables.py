"""Tables: with a header that names the columns, or with a sentence between each pair of tabs."""

import csv
import itertools
import logging
import re
from collections.abc import Sequence
from typing import Any

from common.base.errors import UserError, require
from common.text.files import MAX_CHARACTERS
from common.text.reading import Reading
from common.text.sentences import ends_sentence
from common.text.table import Rows, distinct, is_running, kind_of, most, report_skipped

log = logging.getLogger("storygen")

Cells = list[tuple[str, list[Any]]]  # Each row's origin and cells.

_QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+"(?![^\t\n])')


def find_header(lines: Sequence[str], suffix: str, reading: Reading) -> tuple[int, str] | None:
    """Returns the index and delimiter of the fullest line that names a field."""
    named, found = "+".join(reading.named.values()).lower().split("+"), []
    for index, line in enumerate(lines):
        delimiter = max("\t,;|" if suffix == ".tsv" else ",\t;|", key=line.count)
        cells = list(filter(None, (x.strip().strip('"').lower() for x in line.split(delimiter))))
        are_names = cells[1:] and not any(is_running(x, 4) for x in cells)
        # In a file that is not named as a table, one word or a longer phrase is text.
        fits = suffix in (".csv", ".tsv") or are_names
        known = any(kind_of(x) or (x in named and not x.isdecimal()) for x in cells)
        if fits and known and not any(map(ends_sentence, cells)):
            found.append((-len(cells), index, delimiter))
    return min(found)[1:] if found else None


def under_header(name: str, lines: Sequence[str], start: int, delimiter: str, gaps: bool) -> Rows:
    """Returns the records. With `gaps`, an empty line under a single column is an empty text."""
    above = [f"{name}:{number}" for number, line in enumerate(lines[:start], 1) if line.strip()]
    report_skipped(above, "a line above the header")
    gaps = gaps and delimiter not in lines[start]
    (_, header), *rows = read_rows(name, [""] * start + [*lines[start:]], delimiter, start, gaps)
    names = list(distinct((cell.strip().strip('"'), None) for cell in header))
    width = max((place for place, cell in enumerate(header, 1) if cell.strip()), default=0)
    report_skipped([origin for origin, row in rows if row == header], "a repeated header")
    for origin, row in rows:
        fits = len(row) >= width and not "".join(row[len(header) :]).strip()
        require(fits, f"{origin}: {len(row)} cells under {len(header)} columns")
    return [(origin, dict(zip(names, row, strict=False))) for origin, row in rows if row != header]


def without_header(rows: Cells, reading: Reading) -> Rows:
    """Returns rows of sentences, or else fields by position. A single cell is running text."""
    titles = [*itertools.takewhile(lambda x: not any(ends_sentence(str(y)) for y in x[1]), rows)]
    if 2 * len(titles) <= len(rows):  # Or else nothing here is punctuated.
        report_skipped([origin for origin, _ in titles], "a title or heading")
        rows = rows[len(titles) :]
    if reading.named:
        return by_position(rows)
    require_sentences(rows, reading, "text")
    return [(at, {"text": row[0] if len(row) == 1 else row}) for at, row in rows]


def by_position(rows: Cells) -> Rows:
    return [(origin, {str(n): x for n, x in enumerate(row, 1)}) for origin, row in rows]


def require_sentences(rows: Cells, reading: Reading, role: str) -> None:
    """Asks which columns to read, if only some of them hold sentences."""
    columns = list(zip(*(row for _, row in rows[:100]), strict=False))
    are_labels = [most(not is_running(x, 10**6) for x in own if x != "") for own in columns]
    texts = [str(n) for n, is_label in enumerate(are_labels, 1) if not is_label]
    if rows[1:] and 0 < len(texts) < len(columns):
        doubt = f"{rows[0][0]}: a column seems to hold ids or titles, and not sentences"
        widest = max(len(row) for _, row in rows)
        raise reading.ask(doubt, "fields", f"{role}={'+'.join(texts)}", f"{role}=1-{widest}")


def read_rows(
    name: str, lines: Sequence[str], delimiter: str, start: int = 0, gaps: bool = False
) -> Cells:
    """Returns the rows from line `start` on. Empty ones are skipped, unless they are `gaps`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    is_quoted = delimiter != "\t" or _is_quoted(name, lines)
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    texts = (line.rstrip(" ") + "\n" for line in lines[start:])
    reader = csv.reader(
        texts, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    rows, origin = [], f"{name}:{start + 1}"
    try:
        for row in reader:
            rows.append((origin, row or [""]))
            origin = f"{name}:{start + reader.line_num + 1}"
    except csv.Error as error:
        raise UserError(f"{origin}: not valid CSV: {error}; check its quotes") from None
    report_skipped([x for x, row in rows if not (gaps or "".join(row).strip())], "an empty line")
    return [(origin, row) for origin, row in rows if gaps or "".join(row).strip()]


def _is_quoted(name: str, lines: Sequence[str]) -> bool:
    """Returns whether a spreadsheet, and not the author, quoted a tab-separated file's cells."""
    text = "\n".join(line.rstrip(" ") for line in lines)
    quoted, rest = _QUOTED_CELL.findall(text), _QUOTED_CELL.sub("", text)
    if '"' in rest or not quoted:
        return False
    is_needed = any('"' in cell[1:-1] or ("\n" in cell and "\t" not in cell) for cell in quoted)
    is_for_commas = len(quoted) > 1 and "," not in rest and all("," in cell for cell in quoted)
    if is_needed or is_for_commas or '""' in quoted or not any(map(str.isalpha, rest)):
        return True
    line = text.count("\n", 0, text.index(quoted[0])) + 1
    log.warning("%s:%d: the quotes around a whole cell are kept, as part of the story", name, line)
    return False
