"""Random stories, written in each layout and saved in each way, come back as they were."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import textwrap

import pytest

from common.base.errors import UserError
from common.text.readers import read_stories

WORDS = [
    "dog",
    "ran",
    "café",
    "Mr. Lee",
    "$4.50",
    "didn't",
    'said "no" twice',
    "red,",
    "a; b",
    "=1",
]


def random_stories(seed, count=None):
    rng = random.Random(seed)

    def sentence():
        return " ".join(["The", *rng.choices(WORDS, k=rng.randint(1, 5)), "end"]) + rng.choice(
            ".!?"
        )

    return [tuple(sentence() for _ in range(count or rng.randint(2, 7))) for _ in range(6)]


def lines(texts, end="\n"):
    return "".join(text + end for text in texts)


def table(header, rows, **options):
    file = io.StringIO()
    rows = [[*row, *[""] * (len(header) - len(row))] for row in rows]
    csv.writer(file, lineterminator="\n", **options).writerows([header, *rows][not header :])
    return file.getvalue()


def numbered(stories, name="sentence{}", **options):
    header = ["id", *map(name.format, range(1, 8))]
    return table(header, [[n, *story] for n, story in enumerate(stories)], **options)


def as_json(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


LAYOUTS = {
    "official": lambda x: {"a.csv": numbered(x)},
    "semicolons": lambda x: {"a.csv": "sep=;\n" + numbered(x, "SENTENCE {}", delimiter=";")},
    "titled": lambda x: {"a.csv": "My stories,,\n\n" + numbered(x).replace("\n3,", "\n,,\n3,")},
    "tabs with a header": lambda x: {"a.txt": numbered(x, delimiter="\t")},
    "quoted line breaks": lambda x: {
        "a.csv": table(["Text", "score"], [["\n".join(story), 1] for story in x])
    },
    "tabs": lambda x: {"a.tsv": lines(map("\t".join, x))},
    "tabs from a spreadsheet": lambda x: {"a.tsv": "Stories\n" + table([], x, delimiter="\t")},
    "post": lambda x: {
        "a.post": lines("\t".join(s[:-1]) for s in x),
        "a.response": lines(s[-1] for s in x),
    },
    "source": lambda x: {
        "a.source": lines(s[0] for s in x),
        "a.target": lines(" ".join(s[1:]) for s in x) + "\n",
    },
    "authors": lambda x: {
        "a.source.txt": lines(s[0] for s in x),
        "a.target.txt": lines(" ".join(s[1:]) for s in x),
        "a_event.source.txt": "[EVENT_s] ran [EVENT_e]\n" * len(x),
    },
    "fairseq": lambda x: {
        "a.wp_target": lines(map(" <newline> <newline> ".join, x)),
        "a.wp_source": "[ WP ] A prompt .\n" * len(x),
    },
    "rules": lambda x: {"a.txt": lines((lines(story) for story in x), "------\n")},
    "runs of lines": lambda x: {"a.txt": lines(lines(story) for story in x)},
    "lines": lambda x: {"a.txt": lines(map(" ".join, x))},
    "paragraphs": lambda x: {"a.txt": lines((textwrap.fill(" ".join(s), 40) for s in x), "\n\n")},
    "json lines": lambda x: {"a.jsonl": lines(as_json({"sentences": story}) for story in x)},
    "json list": lambda x: {
        "a.json": as_json([{"id": 1, "Text": " ".join(s)} for s in x], indent=1)
    },
    "json object": lambda x: {
        "a.json": as_json({"stories": [{"context": " ".join(s)} for s in x]})
    },
}
SAVED = {
    "clean": str.encode,
    "marked": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "windows": lambda text: text.replace("'", "’").replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "no last line break": lambda text: text.rstrip("\n").encode(),
    "decomposed": lambda text: text.replace("é", "e\u0301").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_stories_come_back(write, layout):
    for seed, (way, save) in enumerate([*SAVED.items()] * 2):
        stories, suffix = (
            random_stories(seed),
            {"gzip": ".gz", "bz2": ".bz2", "xz": ".xz"}.get(way, ""),
        )
        files = LAYOUTS[layout](stories)
        first, *_ = [write(f"{seed}/{name}{suffix}", save(text)) for name, text in files.items()]
        assert [story.sentences for story in read_stories(first)] == stories, (way, seed)


@pytest.mark.parametrize("layout", [x for x in LAYOUTS if len(LAYOUTS[x]([])) == 1])
def test_standard_input_needs_no_file_name(monkeypatch, layout):
    from common.text.files import STANDARD_INPUT

    stories = random_stories(0)
    (text,) = LAYOUTS[layout](stories).values()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text.encode()))))
    for _ in range(2):
        assert [story.sentences for story in read_stories(STANDARD_INPUT)] == stories


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damage_gives_stories_or_our_own_error(write, layout):
    rng, refused = random.Random(0), 0
    pieces = [*(bytes([byte]) for byte in b'\0\xff\n\r\t",[]{}\\:| '), b"null", b"\\ud800", b"1e9"]
    for trial in range(60):
        save = rng.choice([str.encode, str.encode, *SAVED.values()])
        files = {name: save(text) for name, text in LAYOUTS[layout](random_stories(trial)).items()}
        victim = rng.choice(list(files))
        for _ in range(rng.randint(1, 3)):
            start, gap = rng.randint(0, len(files[victim])), rng.choice([0, 1, 9, 10_000])
            files[victim] = (
                files[victim][:start] + rng.choice(pieces) + files[victim][start + gap :]
            )
        first, *_ = [write(name, data) for name, data in files.items()]
        try:
            assert all(all(story.sentences) and story.sentences for story in read_stories(first))
        except UserError as error:
            assert str(first.parent) in str(error)
            refused += 1
    assert 0 < refused < 60
