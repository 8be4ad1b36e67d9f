"""Reads ConceptNet's edges as a stream, from the official dump or from a file of triples."""

import gzip
import logging
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm.auto import tqdm

from common.base.errors import UserError, require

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
            head, tail = map(_english_term, parse(line))
            if head and tail:
                english += 1
                yield head, tail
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


def _layout(first_line: str) -> Callable[[str], Edge]:
    if first_line.startswith("/a/"):
        return _assertion
    return _head_first if re.search(r"\s/r/", first_line) else _relation_first


def _assertion(line: str) -> Edge:
    fields = line.split("\t", 4)
    require(len(fields) == 5, "expected the five tab-separated fields of a ConceptNet assertion")
    return fields[2], fields[3]


def _head_first(line: str) -> Edge:
    fields = line.split("\t") if "\t" in line else line.split()
    require(len(fields) == 3 and fields[1].startswith("/r/"), "expected `head /r/Relation tail`")
    return fields[0], fields[2]


def _relation_first(line: str) -> Edge:
    fields = line.split("\t")
    is_triple = len(fields) == 3 and fields[0].removeprefix("/r/")[:1].isupper()
    require(is_triple, "expected `Relation<TAB>head<TAB>tail`, or `head /r/Relation tail`")
    return fields[1], fields[2]


def _english_term(text: str) -> str | None:
    if text.startswith("/c/en/"):
        text = text.split("/")[3]  # After the term come its part of speech and sense.
    elif text.startswith("/c/") or "://" in text:
        return None
    require(text.strip(), "a concept is empty")
    return text.replace("_", " ").strip().lower() or text
