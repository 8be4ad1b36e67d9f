"""Reads ConceptNet's edges as a stream, from the official dump or from a file of triples."""

import gzip
import logging
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm.auto import tqdm

from common.errors import UserError, require

log = logging.getLogger("storygen")

Edge = tuple[str, str]


def read_edges(path: Path) -> Iterator[Edge]:
    """The two ends of each English edge, in lower case with spaces between words."""
    parse, number, english, foreign = None, 0, 0, 0
    try:
        for raw in _lines(path):
            number += 1
            line = raw.decode().removeprefix("\ufeff").strip()
            if not line:
                continue
            parse = parse or _layout(line)
            if edge := parse(line):
                english += 1
                yield _term(edge[0]), _term(edge[1])
            else:
                foreign += 1
    except UnicodeDecodeError:
        raise UserError(f"{path}:{number}: not UTF-8 text") from None
    except UserError as error:
        raise UserError(f"{path}:{number}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(
            f"{path}:{number + 1}: the archive is cut off or damaged: {error}"
        ) from None
    require(english, f"{path}: holds no English edges")
    log.info("%s: %d English edges, %d others left out", path.name, english, foreign)


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        lines = gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file  # noqa: SIM115
        yield from tqdm(lines, f"Reading {path.name}", unit=" lines", unit_scale=True, delay=2)


def _layout(first_line: str) -> Callable[[str], Edge | None]:
    if first_line.startswith("/a/"):
        return _assertion
    return _head_first if "/r/" in first_line.lstrip("/") else _relation_first


def _assertion(line: str) -> Edge | None:
    fields = line.split("\t", 4)
    require(len(fields) == 5, "expected the five tab-separated fields of a ConceptNet assertion")
    if not (fields[2].startswith("/c/en/") and fields[3].startswith("/c/en/")):
        return None
    # In /c/en/test/n/wikt/en_1, what follows the term is its part of speech and sense.
    return fields[2].split("/")[3], fields[3].split("/")[3]


def _head_first(line: str) -> Edge:
    fields = line.split("\t") if "\t" in line else line.split()
    require(len(fields) == 3 and fields[1].startswith("/r/"), "expected `head /r/Relation tail`")
    return fields[0], fields[2]


def _relation_first(line: str) -> Edge:
    fields = line.split("\t")
    is_triple = len(fields) == 3 and fields[0].removeprefix("/r/")[:1].isupper()
    require(is_triple, "expected `Relation<TAB>head<TAB>tail`, or `head /r/Relation tail`")
    return fields[1], fields[2]


def _term(text: str) -> str:
    term = text.replace("_", " ").strip().lower() or text
    require(term.strip(), "a concept is empty")
    return term
