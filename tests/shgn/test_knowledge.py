import gzip
from pathlib import Path

import numpy as np
import pytest
from etils import epath

from common.base.errors import UserError
from shgn_jax.graphs import knowledge
from shgn_jax.graphs.knowledge import Knowledge


def dump(*edges):
    return "".join(f"/a/[x]\t/r/RelatedTo\t{a}\t{b}\t{{}}\n" for a, b in edges).encode()


DUMP = dump(
    ("/c/en/dog/n/wikt/en_1", "/c/en/hot_dog/n"),
    ("/c/en/café", "/c/en/dog/v"),
    ("/c/en/dog", "/c/en/dog/n"),
    ("/c/en/dog", "/c/fr/chien"),
    ("/c/enm/dogge", "/c/en/dog"),
    ("/c/en/dog", "http://example.org/dog"),
)


def neighbours(index, term):
    return [index[concept] for concept in index.neighbours(term)]


@pytest.mark.parametrize(
    "content",
    [
        DUMP,
        gzip.compress(DUMP),
        "/r/IsA\t/c/en/dog/n\t/c/en/hot_dog\n/r/IsA\t/c/en/café\t/c/en/dog\nIsA\tdog\t/c/fr/chien",
        "dog /r/RelatedTo hot_dog\ncafé /r/HasA dog\ndog /r/AtLocation café\n",
        "\ufeffRelatedTo\tdog\thot dog\r\n\r\nHasA\tCafé\tdog",
    ],
)
def test_every_layout_gives_the_same_index(write, content):
    index = Knowledge.index(str(write("edges", content)))
    assert len(index) == 3
    assert neighbours(index, "dog") == ["café", "hot dog"]
    assert neighbours(index, "hot dog") == neighbours(index, "café") == ["dog"]
    assert neighbours(index, "a") == neighbours(index, "do") == neighbours(index, "zoo") == []


def test_triples_have_a_direction_and_are_kept_once(write):
    content = "dog IsA pet\ncat Desires dog\ndog is_a pet\ndog HasA fur\ndog RelatedTo pet\n"
    index = Knowledge.index(str(write("edges", content)))
    assert index.triples("dog") == [("HasA", "fur"), ("IsA", "pet"), ("RelatedTo", "pet")]
    assert index.triples("cat") == [("Desires", "dog")]
    assert index.triples("pet") == index.triples("zoo") == []
    assert neighbours(index, "dog") == ["cat", "fur", "pet"]


def test_the_neighbours_are_stored_as_the_first_release_stored_them(tmp_path):
    released = Path(__file__).parents[1] / "release/v1"
    names = Knowledge.index(str(released / "triples.tsv")).save(epath.Path(tmp_path))
    assert sorted(names) == sorted(x.name for x in (released / "shgn-model/conceptnet").iterdir())
    for name in names:
        expected = np.load(released / "shgn-model/conceptnet" / name)
        np.testing.assert_array_equal(np.load(tmp_path / name), expected, strict=True)


def test_files_combine_and_a_changed_one_is_indexed_again(write):
    paths = f"{write('a', DUMP)},{write('b', 'dog /r/IsA pet')}"
    assert neighbours(Knowledge.index(paths), "dog") == ["café", "hot dog", "pet"]
    write("b", "dog /r/IsA cur")
    assert neighbours(Knowledge.index(paths), "dog") == ["café", "cur", "hot dog"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DUMP + b"/a/[x]\t/r/IsA\n", "edges:7: expected the five"),
        (gzip.compress(DUMP)[:-12], r"edges:\d+: the archive is cut off"),
        ("dog /r/IsA pet\ndog pet\n", "edges:2: expected a relation and two concepts"),
        ("IsA\t\tpet\n", "edges:1: a concept is empty"),
        (b"IsA\tcaf\xe9\tplace\n", "edges:1: not UTF-8"),
        (dump(("/c/fr/chat", "/c/fr/chien")), "holds no English edges"),
    ],
)
def test_bad_files_name_the_line(write, content, message):
    with pytest.raises(UserError, match=message):
        Knowledge.index(str(write("edges", content)))


def test_without_a_path_the_dump_is_downloaded(server, write, monkeypatch):
    monkeypatch.setattr(knowledge, "URL", f"{server}/dump.gz")
    with pytest.raises(UserError, match=r"--config\.data\.conceptnet="):
        Knowledge.index(None)
    write("served/dump.gz", gzip.compress(DUMP))
    assert neighbours(Knowledge.index(None), "café") == ["dog"]


@pytest.mark.slow
def test_the_real_files(real_data):
    index = Knowledge.index(str(real_data / "conceptnet"))
    assert {"breeze", "hard questions"} <= set(neighbours(index, "test"))
    assert "friendly" in neighbours(index, "hi")
    assert "play on ice" in neighbours(index, "hockey")
