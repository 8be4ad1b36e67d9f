"""Locks that end with their process, however it ends."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path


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
