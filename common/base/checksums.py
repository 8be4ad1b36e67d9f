"""Finds stored files that have changed. The hash is about as fast as reading them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

if TYPE_CHECKING:
    from etils import epath

_CHUNK = 1 << 20


def checksums(folder: "Path | epath.Path", names: Iterable[str]) -> dict[str, str]:
    """Returns the checksum of each named file in the folder."""
    return {name: _checksum(folder / name) for name in names}


def changed_files(folder: "Path | epath.Path", sums: Mapping[str, str]) -> list[str]:
    """Returns the names of the files that are there, with another checksum."""
    found = checksums(folder, (name for name in sums if (folder / name).exists()))
    return [name for name, checksum in found.items() if checksum != sums[name]]


def _checksum(file: "Path | epath.Path") -> str:
    digest = xxhash.xxh3_64()
    with file.open("rb") as stream:
        while chunk := stream.read(_CHUNK):
            # Git may change the line endings of text, as in a model that is cloned from the hub.
            digest.update(chunk.translate(None, b"\r\n") if file.suffix == ".json" else chunk)
    return digest.hexdigest()
