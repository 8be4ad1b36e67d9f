import bz2
import gzip
import lzma

import pytest

from common.base.errors import UserError
from common.text.glove import read_glove

PLAIN = "fig 0.5 -1 2\nplum 1 0 2.5e-1\n"


def read(write, content, wanted=("fig", "plum")):
    return {x: y.tolist() for x, y in read_glove(write("vectors", content), wanted).items()}


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "2 3\n" + PLAIN,
        "\ufeff2 3 \r\n" + PLAIN.replace("\n", " \r\n"),
        PLAIN.replace(" ", "\t"),
        PLAIN.replace(" ", "  "),
        ". . . 1 1 1\n" + PLAIN,
        "route 66 1 1 1\n" + PLAIN,
        gzip.compress(PLAIN.encode()),
        bz2.compress(PLAIN.encode()),
        lzma.compress(PLAIN.encode("utf-16")),
        PLAIN.encode("utf-16"),
    ],
)
def test_every_layout_gives_the_same_vectors(write, content):
    assert read(write, content) == {"fig": [0.5, -1, 2], "plum": [1, 0, 0.25]}


def test_a_word_may_hold_spaces_or_be_a_number(write):
    content = "3 2\n7 1 2\nat a@b.c 3 4\n\xa0 5 6\n"
    expected = {"7": [1, 2], "at a@b.c": [3, 4], "\xa0": [5, 6]}
    assert read(write, content, expected) == expected
    assert read(write, content, None) == {"7": [1, 2]}


def test_a_file_shorter_than_its_header_says_gets_a_warning(write, caplog):
    assert len(read(write, "9 3\n" + PLAIN)) == 2
    assert "promises 9 vectors, but it has 2" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(PLAIN.encode())[:-9], r"vectors:\d+: the archive is cut off"),
        ("2 3\n", "holds no vectors"),
        ("2 4\n" + PLAIN, ":2: .* found 3 numbers, not 4"),
        ("2 2\n" + PLAIN, ":2: .* more than 2 numbers"),
        (PLAIN + "pear 1 2\n", ":3: .* found 2 numbers, not 3"),
        (PLAIN + "fig 1 nan 2\n", ":3: .* not finite"),
        (b"1 2\nfig \x00\x00\x80\xbf\x00\x00\x80?\n", ":2: not UTF-8 text"),
    ],
)
def test_bad_files_name_the_line(write, content, message):
    with pytest.raises(UserError, match=message):
        read(write, content)
