"""Files that are stored: their versions, whole writes, checksums, locks and full disks."""

import contextlib
import errno
import fcntl
import importlib.metadata
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from common.base.errors import UserError, require

if TYPE_CHECKING:
    from etils import epath

RUN_SETTINGS, JOURNAL, MODEL, SCORES = "config.json", "metrics.jsonl", "model", "scores"


def stamp(format_version: int) -> dict[str, Any]:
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
    """A kill or a full disk leaves the file as it was."""
    draft = file.with_name(f"{file.name}.unfinished")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.replace(file)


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


@contextlib.contextmanager
def locked(file: Path, wait: bool = True, shared: bool = False) -> Iterator[bool | None]:
    """True once held, False if another holds it, and None where the file system has no locks."""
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


_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def full_disk_cause(error: BaseException | None) -> str | None:
    """TensorStore and ArrayRecord give the cause only in words, in errors of other types."""
    return next((cause for cause in _NO_ROOM if cause in str(error)), None)


@contextlib.contextmanager
def disk_advice(folder: os.PathLike[str], advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if cause := full_disk_cause(error):
            raise UserError(f"{folder}: the disk is full ({cause}). {advice}") from None
        raise
