"""Reads text as people save it: in any usual encoding, with any line ending, compressed or not."""

import contextlib
import functools
import logging
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from xopen import xopen

from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed
from common.text.story import CONTROL

log = logging.getLogger("storygen")

# Each limit is far above anything in the papers' corpora.
MAX_BYTES = 2**31  # Of a file, unpacked.
MAX_CHARACTERS = 1_000_000  # Of a line or a field. JSON may have all its stories on one line.

STANDARD_INPUT = Path("-")
COMPRESSED = re.compile(r"\.(?:gz|bz2|xz|zst)$")

_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_NOT_TEXT = {
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    rb"(\.\./)*(\.git)?/annex/objects/": "a git-annex pointer; run `git annex get`",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive; unpack it",
    rb"(?i)\s*<(!doctype )?html[\s>]": "a web page, perhaps from a download that failed",
    rb"PAR1\x15|ARROW1\0": "Parquet or Arrow; give it as a file named .parquet or .arrow",
}


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def suffix_of(path: Path) -> str:
    """Returns `.csv` for `a.CSV.gz`."""
    return Path(COMPRESSED.sub("", path.name.lower())).suffix


def read_lines(path: Path) -> list[str]:
    return lines_of(read_text(path), name_of(path))


def lines_of(text: str, name: str) -> list[str]:
    """Returns the lines without their endings. Unlike in `splitlines`, only a newline ends one."""
    lines = text.split("\n")
    if number := next((n for n, line in enumerate(lines, 1) if len(line) > MAX_CHARACTERS), None):
        raise UserError(f"{name}:{number}: the line is over {MAX_CHARACTERS:,} characters")
    return lines if lines[-1] else lines[:-1]


def read_text(path: Path) -> str:
    """Returns a file's text, with every line ending as a newline. `-` is standard input."""
    name, is_piped = name_of(path), path == STANDARD_INPUT
    require_unclaimed("/dev/stdin" if is_piped else path)
    require(is_piped or path.exists(), f"{path}: no such file")
    require(not path.is_dir(), f"{path}: is a folder, not a file")
    read = _read_once if is_piped or not path.is_file() else _read_bytes
    data = read(sys.stdin.buffer if is_piped else path, name)
    for start, cause in _NOT_TEXT.items():
        require(not re.match(start, data[:1000]), f"{name}:1: is {cause}")
    encodings = _WIDE if b"\0" in data else _NARROW  # Or else "Go.\n" passes for UTF-16.
    found = from_bytes(data, threshold=math.inf, cp_isolation=encodings, preemptive_behaviour=False)
    # Its own `best` takes UTF-8 for Windows-1252 at one rare letter or a zero-width space.
    best = min(found, key=lambda x: (x.encoding == "cp1252", x.chaos), default=None)
    if best is None or (best.encoding == "cp1252" and best.chaos > 0.2):
        raise UserError(f"{name}: is binary, damaged, or in an unknown encoding; save it as UTF-8")
    if best.encoding != "utf_8" and not best.bom:
        log.warning("%s: is not UTF-8, so it is read as %s; check its accents", name, best.encoding)
    text = str(best).replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    if control := CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise UserError(f"{name}:{line}: is binary, not text: it holds the byte {control[0]!r}")
    return text


@contextlib.contextmanager
def open_unpacked(source: Any, place: Callable[[], str]) -> Iterator[Any]:
    """Opens a path or a binary stream, compressed or not. Damage is a `UserError` at `place()`."""
    # Without its name, so that the content says how a file is compressed: names can be wrong.
    with open(os.open(source, os.O_RDONLY), "rb") if isinstance(source, Path) else source as file:
        try:
            yield xopen(file, "rb", threads=0)
        except UserError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise UserError(f"{place()}: the archive is cut off or damaged: {error}") from None


def _read_bytes(source: Any, name: str) -> bytes:
    """Reads in pieces, so that what is too large is refused before it fills the memory."""
    data, size = bytearray(), 4 * MAX_CHARACTERS + 4
    with open_unpacked(source, lambda: name) as stream:
        while piece := stream.read(size):
            data += piece
            require(len(data) <= MAX_BYTES, f"{name}: is over {MAX_BYTES:,} bytes")
            is_json = re.match(rb"[\s\0\xbb\xbf\xef\xfe\xff]*[\[{]", data[:100])
            if len(piece) == size and not (is_json or re.search(rb"[\r\n]", piece)):
                lines_of(data.decode("latin-1"), name)  # Refuses that line, by its number.
    return bytes(data)


_read_once = functools.cache(_read_bytes)  # A pipe may be asked for again, for another split.
