import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from common.base.cache import cached_folder
from common.base.text_cache import FEWEST_TEXTS, cached_by_text

TEXTS = [f"text {number}" for number in range(400)]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def computed_for(texts, key=1, meanwhile=lambda: None):
    """Checks the values, and returns the texts that the cache lacked."""
    computed = []

    def compute(some):
        meanwhile()
        computed.extend(some)
        return [text.upper().encode() for text in some]

    values = cached_by_text("kind", lambda: key, texts, compute, 100)
    assert values == [text.upper().encode() for text in texts]
    return sorted(computed)


def test_each_text_is_computed_once_for_a_key():
    assert computed_for(TEXTS[:300] * 2) == sorted(TEXTS[:300])
    assert computed_for(["", *TEXTS[::-1]]) == ["", *TEXTS[300:]]
    assert computed_for([*TEXTS, ""]) == []
    assert computed_for(TEXTS, key=2) == sorted(TEXTS)


def test_a_few_texts_leave_nothing(cache):
    computed_for(TEXTS[: FEWEST_TEXTS - 1])
    assert not cache.exists()


@pytest.mark.parametrize("damage", [lambda x: x[:-99], lambda x: x.replace(b"TEXT", b"TEST")])
def test_a_damaged_shard_is_computed_again(cache, damage):
    computed_for(TEXTS)
    file = next(cache.rglob("*.npz"))
    file.write_bytes(damage(file.read_bytes()))
    assert len(computed_for(TEXTS)) == 100
    assert computed_for(TEXTS) == []


def test_a_cache_that_cannot_be_made_is_done_without(cache):
    cache.touch()
    assert computed_for(TEXTS) == sorted(TEXTS)


def test_a_full_disk_leaves_no_part_of_a_shard(cache, monkeypatch):
    def full(handle, **arrays):
        handle.write(b"half")
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr("numpy.savez", full)
    assert computed_for(TEXTS) == sorted(TEXTS)
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_two_builders_of_one_folder_split_the_texts():
    """Neither can compute a shard unless the other computes one too."""
    together, shares = threading.Barrier(2, timeout=30), []

    def build(folder):
        shares.append(computed_for(TEXTS, meanwhile=together.wait))
        (folder / "whole").touch()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: cached_folder("prepared", 1, build), range(2))
    assert first == second
    assert list(map(len, shares)) == [200, 200]
    assert sorted(shares[0] + shares[1]) == sorted(TEXTS)
