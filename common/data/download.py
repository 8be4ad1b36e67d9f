"""Downloads a file: with retries, from where it broke off, checked, and whole or not at all."""

import contextlib
import gzip
import http.client
import logging
import re
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm.auto import tqdm

from common.base.cache import cache_root, fingerprint
from common.base.errors import UserError
from common.base.storage import locked

log = logging.getLogger("storygen")

TIMEOUT = 30.0
PAUSES = 1.0, 2.0, 4.0, 8.0
"""Seconds before each further try. A try that gets further than any before starts them anew."""
_CHUNK = 1 << 16
_PASSING_STATUSES = 408, 416, 429


class _Failure(Exception):
    """A failure of the network or the server, and not of the disk."""

    def __init__(self, cause: object, may_pass: bool = True) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


def download(url: str, destination: Path, is_intact: Callable[[Path], bool], advice: str) -> None:
    """Fetches `url` to a path in the cache. `advice` tells an offline user what to do instead."""
    part = cache_root() / "partial" / fingerprint(url)[:20]
    part.parent.mkdir(parents=True, exist_ok=True)
    with locked(part.with_suffix(".lock")):
        failures, furthest = 0, _size(part)
        while True:
            try:
                _fetch(url, part)
                if is_intact(part):
                    part.replace(destination)
                    return
                part.unlink()
                raise _Failure("it does not have the expected content")
            except _Failure as failure:
                failures = 0 if _size(part) > furthest else failures
                furthest = max(furthest, _size(part))
                if not failure.may_pass or failures == len(PAUSES):
                    raise UserError(f"could not download {url}: {failure}. {advice}") from None
                log.warning("%s: %s; trying again", url, failure)
                time.sleep(PAUSES[failures])
                failures += 1


def is_whole_gzip(path: Path) -> bool:
    """Returns whether the archive passes its own checksum, for when its publisher gives none."""
    try:
        with gzip.open(path) as file:
            return sum(map(len, iter(lambda: file.read(1 << 20), b""))) > 0
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return False


def _fetch(url: str, part: Path) -> None:
    version, headers = part.with_suffix(".version"), {}
    if have := _size(part):
        headers["Range"] = f"bytes={have}-"
        if version.exists() and (known := version.read_text()):
            headers["If-Range"] = known  # A file that has changed since is then sent whole.
    with _network(part):
        response = urllib.request.urlopen(
            urllib.request.Request(url, None, headers), timeout=TIMEOUT
        )
    with response:
        if response.headers.get_content_type() == "text/html":
            raise _Failure("the server sent a web page instead")
        start = have if response.status == 206 else 0
        if start and not re.match(f"bytes {start}-", response.headers.get("Content-Range", "")):
            part.unlink()
            raise _Failure("the server sent another part than was asked for")
        version.write_text(
            response.headers.get("ETag") or response.headers.get("Last-Modified", "")
        )
        total = None if response.length is None else start + response.length
        bar = tqdm(None, url.rpartition("/")[2], total, initial=start, unit="B", unit_scale=True)
        with part.open("ab" if start else "wb") as file, bar:
            while True:
                with _network(part):
                    chunk = response.read1(_CHUNK)
                if not chunk:
                    break
                bar.update(file.write(chunk))
    if total not in (None, _size(part)):
        raise _Failure(f"it ended after {_size(part)} of {total} bytes")


@contextlib.contextmanager
def _network(part: Path) -> Iterator[None]:
    try:
        yield
    except urllib.error.HTTPError as error:
        if error.code == 416:  # What we have is no shorter than the file.
            part.unlink(missing_ok=True)
        raise _Failure(error, error.code >= 500 or error.code in _PASSING_STATUSES) from None
    except (OSError, http.client.HTTPException) as error:
        raise _Failure(error) from None


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
