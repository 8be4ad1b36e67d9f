"""Reads, a line at a time, files that may be too large to hold: ConceptNet and word vectors."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from common.base.errors import UserError
from common.text.files import open_unpacked


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the number and the text of each line that is not blank, without trailing spaces.

    The file may be compressed, and is UTF-8 or UTF-16.
    """
    number = 0
    with open_unpacked(path, lambda: f"{path}:{number + 1}") as stream:
        encoding = json.detect_encoding(stream.peek(4)[:4])
        try:
            # Bad bytes are let through, so that the error can name their line.
            for number, line in enumerate(io.TextIOWrapper(stream, encoding, "surrogateescape"), 1):
                if not line.isascii():
                    line.encode()
                if text := line.removeprefix("\ufeff").rstrip():
                    yield number, text
        except UnicodeError:
            raise UserError(f"{path}:{number or 1}: not UTF-8 text; save it as that") from None
