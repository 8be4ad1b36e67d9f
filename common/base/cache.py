"""The cache folder, whose entries are keyed by content and appear whole or not at all."""

import contextlib
import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from common.base.storage import changed_files, checksums, disk_advice, locked, write_whole

log = logging.getLogger("storygen")

_CHECKSUMS = ".checksums.json"
_MORE_ROOM = "Make room, or set STORYGEN_CACHE to a folder on another disk."


def cache_root() -> Path:
    folder = os.environ.get("STORYGEN_CACHE") or platformdirs.user_cache_dir("storygen-jax")
    return Path(folder).expanduser().absolute()


def fingerprint(value: object) -> str:
    """Returns a hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def fingerprint_files(paths: Iterable[Path]) -> str:
    """Returns one hash of the files' contents, whatever their names."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return fingerprint(digests)


def cached_folder(
    kind: str, key: object, build: Callable[[Path], None], exclusive: bool = False
) -> Path:
    """Returns the folder for `key`, which `build` fills if it is absent or damaged.

    Processes that want it at once all build it, so that they can split the parsing and embedding
    between them, and the first to finish wins. With `exclusive`, one builds and the others wait.
    """
    folder = cache_root() / kind / fingerprint(key)[:20]
    if folder.exists() and not _damaged_files(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock, prefix = folder.with_name(f".{folder.name}.lock"), f"unfinished-{folder.name}-"
    if folder.exists():
        with locked(lock), tempfile.TemporaryDirectory(dir=folder.parent, prefix=prefix) as scratch:
            # Another process may have rebuilt it meanwhile.
            if folder.exists() and (damaged := _damaged_files(folder)):
                log.warning("%s is damaged; building that cache entry again", folder / damaged[0])
                folder.rename(Path(scratch) / "damaged")
    with locked(lock, wait=False) as alone:
        if alone:
            for left_by_a_kill in folder.parent.glob(f"{prefix}*"):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)
    with locked(lock, shared=not exclusive):
        if folder.exists():
            return folder
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=prefix) as scratch:
            draft = Path(scratch) / "draft"
            draft.mkdir()
            with disk_advice(cache_root(), _MORE_ROOM):
                build(draft)
                _write_checksums(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Or another process was first.
                    raise
    return folder


def _write_checksums(folder: Path) -> None:
    names = [str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()]
    write_whole(folder / _CHECKSUMS, json.dumps(checksums(folder, names)))


def _damaged_files(folder: Path) -> list[str]:
    """Returns the entry's files that have changed or gone."""
    if not (folder / _CHECKSUMS).exists():  # An earlier release's, perhaps a long download.
        with contextlib.suppress(OSError):
            _write_checksums(folder)
        return []
    try:
        sums = dict(json.loads((folder / _CHECKSUMS).read_bytes()))
        return [name for name in sums if not (folder / name).exists()] + changed_files(folder, sums)
    except (ValueError, TypeError, FileNotFoundError):
        return [_CHECKSUMS]
