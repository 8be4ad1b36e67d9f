"""Reads a text file as lines."""

import re
from pathlib import Path

from common.errors import UserError, require


def read_lines(path: Path) -> list[str]:
    """The lines without their endings. Unlike `splitlines`, only CR and LF end a line."""
    require(path.is_file(), f"{path}: no such file")
    data = path.read_bytes()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    require("\0" not in text, f"{path}: holds NUL bytes, so it is not UTF-8 text")
    lines = re.split(r"\r\n|\r|\n", text)
    return lines if lines[-1] else lines[:-1]
