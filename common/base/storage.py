"""Files that are stored: their versions, whole writes, checksums, locks and full disks."""

import contextlib
import errno
import fcntl
import importlib.metadata
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from common.base.errors import UserError, require

if TYPE_CHECKING:
    from etils import epath

RUN_SETTINGS, METRICS, MODEL, SCORES = "config.json", "metrics.jsonl", "model", "scores"

_CHUNK = 1 << 20
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def stamp(format_version: int) -> dict[str, Any]:
    """Returns the fields that say which format a file has, and which release wrote it."""
    try:
        release = importlib.metadata.version("storygen-jax")
    except importlib.metadata.PackageNotFoundError:  # A checkout that was never installed.
        release = None
    return {"format_version": format_version, "written_by": release}


def require_format(file: object, version: object, newest: int) -> None:
    require(
        version in range(1, newest + 1),
        f"{file}: has format version {version}, but this release reads up to {newest}; "
        "upgrade storygen-jax",
    )


def write_whole(file: "Path | epath.Path", content: str | bytes) -> None:
    """Writes the file atomically, so that a kill or a full disk leaves it as it was."""
    draft = file.with_name(f"{file.name}.unfinished")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(file)


def write_json(file: "Path | epath.Path", record: Mapping[str, Any]) -> None:
    write_whole(file, json.dumps(record, indent=1) + "\n")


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


@contextlib.contextmanager
def locked(file: Path, wait: bool = True, shared: bool = False) -> Iterator[bool | None]:
    """Locks the file. Yields True, False if another holds it, or None if there are no locks."""
    with file.open("a+") as handle:  # NFS wants it readable for a shared lock.
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        held: bool | None = True
        try:
            fcntl.flock(handle, kind | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            held = False
        except OSError:
            held = None
        yield held


def full_disk_cause(error: BaseException | None) -> str | None:
    """Returns the words in the error that tell of a full disk, or None."""
    # TensorStore and ArrayRecord give the cause only in words, in errors of other types.
    return next((cause for cause in _NO_ROOM if cause in str(error)), None)


@contextlib.contextmanager
def disk_advice(folder: os.PathLike[str], advice: str) -> Iterator[None]:
    """Turns a full disk within the block into a `UserError` that gives `advice`."""
    try:
        yield
    except Exception as error:
        if cause := full_disk_cause(error):
            raise UserError(f"{folder}: the disk is full ({cause}). {advice}") from None
        raise
