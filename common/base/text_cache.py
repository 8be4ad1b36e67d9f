"""Keeps what was computed from each text, such as its parse or its vector.

Values are stored in shards, which are written whole and never appended to, so a folder can be
shared over NFS. Processes that want the same texts cut them into the same shards, and each
computes those that no other has locked.
"""

import contextlib
import functools
import hashlib
import itertools
import random
import uuid
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from common.base.cache import cache_root, fingerprint
from common.base.storage import locked

Compute = Callable[[Sequence[str]], list[bytes]]
"""Returns a value for each text. No value may depend on the other texts."""
Values = dict[bytes, bytes]
"""Maps the digest of a text to its value."""

FEWEST_TEXTS = 256
"""Fewer are computed afresh, so that a prompt neither searches the cache nor adds a file to it."""
_DIGEST_SIZE = 16


class _Shard(NamedTuple):
    file: Path
    missing: dict[bytes, str]


def cached_by_text(
    kind: str,
    key: Callable[[], object],
    texts: Sequence[str],
    compute: Compute,
    shard_size: int,
    run: Callable[[Callable[[Any], Values], Sequence[Any]], Iterable[Values]] = map,
) -> list[bytes]:
    """Returns each text's value, and computes only those that the cache lacks.

    `key` gives all but the text that a value depends on. `run` maps a function over the shards.
    """
    digests = [_digest(text.encode(errors="surrogatepass")) for text in texts]
    wanted = dict(zip(digests, texts, strict=True))
    if len(wanted) < FEWEST_TEXTS:
        values = _computed(compute, wanted)
        return [values[digest] for digest in digests]
    folder, values = cache_root() / kind / fingerprint(key())[:20], {}
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.glob("*.npz"):
            values |= _read(file, wanted)
    shards, order = [], list(wanted)
    for start in range(0, len(order), shard_size):
        own = order[start : start + shard_size]
        if missing := {digest: wanted[digest] for digest in own if digest not in values}:
            shards.append(_Shard(folder / f"{_digest(b''.join(own)).hex()}.npz", missing))
    # In an order of their own, hosts split the work even where the file system has no locks.
    random.Random().shuffle(shards)
    with tqdm(desc=f"Computing {kind}", total=len(wanted) - len(values), delay=2) as progress:
        for wait in (False, True):  # First what no one else is at, and then the rest.
            for found in run(functools.partial(_fill, compute, wait), shards):
                values |= found
                progress.update(len(found))
            shards = [shard for shard in shards if not shard.missing.keys() <= values.keys()]
    return [values[digest] for digest in digests]


def _digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=_DIGEST_SIZE).digest()


def _computed(compute: Compute, texts: dict[bytes, str]) -> Values:
    return dict(zip(texts, compute(list(texts.values())), strict=True)) if texts else {}


def _fill(compute: Compute, wait: bool, shard: _Shard) -> Values:
    """Returns the shard's missing values, or none if another process is computing them."""
    lock = shard.file.with_suffix(".lock")
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # A read-only or full cache only saves no time.
            if stack.enter_context(locked(lock, wait)) is False:
                return {}
        values = _read(shard.file)
        if rest := {key: text for key, text in shard.missing.items() if key not in values}:
            values |= _computed(compute, rest)
            with contextlib.suppress(OSError):
                _write(shard.file, values)
        with contextlib.suppress(OSError):
            lock.unlink()
    return {digest: values[digest] for digest in shard.missing}


def _read(file: Path, wanted: Container[bytes] | None = None) -> Values:
    """Returns the file's wanted values, or none if it is absent or fails its checksum."""
    try:
        with file.open("rb") as handle, np.load(handle) as arrays:
            digests = enumerate(arrays["digests"].tolist())
            places = {key: n for n, key in digests if wanted is None or key in wanted}
            if not places:
                return {}
            content, offsets = arrays["content"].tobytes(), arrays["offsets"].tolist()
    except Exception:  # A damaged header makes zipfile and NumPy raise nearly anything.
        return {}
    return {key: content[offsets[n] : offsets[n + 1]] for key, n in places.items()}


def _write(file: Path, values: Values) -> None:
    draft = file.with_name(f"unfinished-{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as handle:
            np.savez(
                handle,
                digests=np.frombuffer(b"".join(values), f"V{_DIGEST_SIZE}"),
                offsets=[0, *itertools.accumulate(map(len, values.values()))],
                content=np.frombuffer(b"".join(values.values()), np.uint8),
            )
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
