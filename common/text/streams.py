"""Reads, a line at a time, files that may be too large to hold: ConceptNet and word vectors."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from common.base.errors import UserError


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the number and the text of each line that is not blank, without trailing spaces.

    The file may be gzipped, and is UTF-8 or UTF-16.
    """
    number = 0
    try:
        with path.open("rb") as file:
            data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            encoding = json.detect_encoding(data.peek(4)[:4])
            # Bad bytes are let through, so that the error can name their line.
            for number, line in enumerate(io.TextIOWrapper(data, encoding, "surrogateescape"), 1):
                if not line.isascii():
                    line.encode()
                if text := line.removeprefix("\ufeff").rstrip():
                    yield number, text
    except UnicodeError:
        raise UserError(f"{path}:{number or 1}: not UTF-8 text; save it as that") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(
            f"{path}:{number + 1}: the archive is cut off or damaged: {error}"
        ) from None
