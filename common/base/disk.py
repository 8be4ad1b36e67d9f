"""A full disk, however the library that met it reports it."""

import contextlib
import errno
import os
from collections.abc import Iterator

from common.base.errors import UserError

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
