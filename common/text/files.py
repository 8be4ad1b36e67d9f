"""Reads text as people save it: in any usual encoding, with any line ending, gzipped or not."""

import contextlib
import functools
import gzip
import io
import json
import logging
import re
import sys
import zlib
from pathlib import Path
from typing import Any

from common.base.errors import UserError, require
from common.base.outputs import require_unclaimed
from common.text import limits

log = logging.getLogger("storygen")

STANDARD_INPUT = Path("-")

_CHUNK = 1 << 20
_LINE_BYTES = 4 * limits.LINE_CHARACTERS
CONTROL = re.compile("[\0-\x08\x0e-\x1f]")
_NOT_TEXT = {
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    rb"(\.\./)*(\.git)?/annex/objects/": "a git-annex pointer; run `git annex get`",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive; unpack it",
    rb"(?i)\s*<(!doctype )?html[\s>]": "a web page, perhaps from a download that failed",
}


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_lines(path: Path) -> list[str]:
    return lines_of(read_text(path), name_of(path))


def lines_of(text: str, name: str) -> list[str]:
    """Without their endings. Unlike in `splitlines`, only a newline ends a line."""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > limits.LINE_CHARACTERS:
            raise _too_long(name, number)
    return lines if lines[-1] else lines[:-1]


def read_text(path: Path) -> str:
    """With every line ending as a newline. The path `-` is standard input."""
    name = name_of(path)
    require_unclaimed("/dev/stdin" if path == STANDARD_INPUT else path)
    if path == STANDARD_INPUT:
        data = _read_once(sys.stdin.buffer)
    else:
        require(path.exists(), f"{path}: no such file")
        require(not path.is_dir(), f"{path}: is a folder, not a file")
        data = b"" if path.is_file() else _read_once(path)
    is_stream = path == STANDARD_INPUT or not path.is_file()
    with io.BufferedReader(io.BytesIO(data)) if is_stream else path.open("rb") as file:
        data = _unpacked(
            gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file, name
        )
    for start, cause in _NOT_TEXT.items():
        require(not re.match(start, data[:1000]), f"{name}:1: is {cause}")
    text = _decoded(data, name).replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    if control := CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise UserError(f"{name}:{line}: is binary, not text: it holds the byte {control[0]!r}")
    return text


@functools.cache
def _read_once(source: Any) -> bytes:
    """A pipe can be read only once, but may be asked for again, for another split."""
    with source.open("rb") if isinstance(source, Path) else contextlib.nullcontext(source) as pipe:
        return _unpacked(pipe, str(source) if isinstance(source, Path) else "standard input")


def _unpacked(file: Any, name: str) -> bytes:
    """Reads in pieces, so that what is too large is refused before it fills the memory."""
    data = bytearray()

    def line() -> int:
        return data.count(b"\n") + 1

    try:
        while chunk := file.read1(_CHUNK):
            data += chunk
            require(len(data) <= limits.FILE_BYTES, f"{name}: is over {limits.FILE_BYTES:,} bytes")
            if len(data) > _LINE_BYTES and not (b"\n" in chunk or b"\r" in chunk):
                breaks = max(data.rfind(end, -_LINE_BYTES) for end in (b"\n", b"\r"))
                is_json = re.match(rb"[\s\0\xbb\xbf\xef\xfe\xff]*[\[{]", data[:100])
                if breaks < 0 and not is_json:
                    raise _too_long(name, line())
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{name}:{line()}: the archive is cut off or damaged: {error}") from None
    return bytes(data)


def _decoded(data: bytes, name: str) -> str:
    encoding = json.detect_encoding(data).removesuffix("-sig")  # By its mark, or its zero bytes.
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
    # Windows-1252 fits nearly any bytes. Western text in it has few letters beyond ASCII in a row.
    is_other = re.search(rb"[\xc2\xc3][\xa0-\xbf]|\xe2\x80|\xef\xbb\xbf|[\xc0-\xff]{4}", data)
    if encoding == "utf-8" and not is_other and not CONTROL.search(data.decode("latin-1")):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode("cp1252")
            log.warning("%s:%d: is not UTF-8, so the file is read as Windows-1252", name, line)
            return text
    raise UserError(
        f"{name}:{line}: is binary, damaged, or text in an unknown encoding; save it as UTF-8"
    )


def _too_long(name: str, line: int) -> UserError:
    return UserError(f"{name}:{line}: the line is over {limits.LINE_CHARACTERS:,} characters")
