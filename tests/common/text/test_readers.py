import gzip
import logging

import pytest

from common.base.errors import UserError
from common.data.corpus import warn_of_shared_stories
from common.text.readers import read_stories
from common.text.splits import read_input, read_splits

STORY = ("Ann ran, fast.", "She fell.", "It hurt!")


@pytest.mark.parametrize(
    "files",
    [
        {"a.tsv": "Ann ran, fast.\tShe fell.\tIt hurt!\n"},
        {"a.tsv": "\ufeffAnn ran, fast.\tShe fell.\tIt hurt!\r\n\r\n"},
        {"a.txt": "Ann ran, fast. She fell. It hurt!"},
        {"a.csv": 'id,sentence1,sentence2,sentence3\n7,"Ann ran, fast.",She fell.,It hurt!\n'},
        {"a.csv": 'Sentence3,Sentence 1,sentence2\rIt hurt!,"Ann ran,\nfast.",She fell.\r,,\r'},
        {"a.tsv": "id\tsentence1\tsentence2\tsentence3\n7\tAnn ran, fast.\tShe fell.\tIt hurt!"},
        {"a.CSV": "sentence1;sentence2;sentence3\nAnn ran, fast.;She fell.;It hurt!"},
        {"a.post": "Ann ran, fast.\tShe fell.\n", "a.response": "It hurt!"},
        {"a.source": "Ann ran, fast.\n", "a.target": "She fell. It hurt!\n"},
        {"a.jsonl": '{"sentences": ["Ann ran, fast.", "She fell.", "It hurt!"]}'},
        {"a.jsonl": '{"text": "Ann ran, fast. She fell. It hurt!"}'},
    ],
)
def test_every_layout_gives_the_same_story(write, files):
    first, *_ = [write(name, content) for name, content in files.items()]
    (story,) = read_stories(first)
    assert story.sentences == STORY
    assert story.ending_marked == (first.suffix == ".post")


def test_cloze_puts_the_right_ending_last(write):
    header = "InputSentence1,RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\n"
    stories = read_stories(write("cloze.csv", header + "A.,B.,C.,2\nD.,E.,F.,1\n"))
    assert [(s.sentences, s.wrong_ending) for s in stories] == [
        (("A.", "C."), "B."),
        (("D.", "E."), "F."),
    ]


def test_given_events_start_after_the_first_sentence(write):
    lines = '{"sentences": ["A.", "B."], "events": ["a", "b"]}\n{"context": "A.", "events": ["b"]}'
    assert [story.plan for story in read_stories(write("a.jsonl", lines))] == [("b",), ("b",)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.tsv": "A.\tB.\nA.\t\tC.\n"}, r"a.tsv:2: sentence 2 is empty"),
        ({"a.json": "[]"}, "a.json: holds no stories"),
        ({"a.json": '["A.", "B."]'}, "a.json:1: could be one story or many"),
        (
            {"a.json": '[\n{"text": "A."},\n{"id": 1}]'},
            r"a.json:1 \(item 2\): the record holds no story",
        ),
        ({"a.json": '{"text": "A.", "Text": "B."}'}, "several fields could be the text"),
        ({"a.json": '{"context": "A.", "text": "B."}'}, 'does not start with "context"'),
        ({"a.json": "\n" + "[" * 10**5}, "a.json: nests over 32 deep"),
        ({"a.txt": "A.\n" + "b" * 1_000_001}, "a.txt:2: the line is over 1,000,000 characters"),
        ({"a.gz": gzip.compress(b"b" * 10**7)}, "a.gz:1: the line is over"),
        ({"a.txt": "Go. " * 10_001}, "a.txt:1: the story has over 10,000 sentences"),
        ({"a.tsv": "1\tA.\tB.\n2\tC.\tD.\n"}, "a.tsv:1: a column seems to hold ids"),
        ({"a.txt": "Go.\nGo. Go.\nGo.\n\n" * 2}, "a.txt: cannot tell whether"),
        ({"a.txt": "id,title,body\n1,A,B."}, "pass --fields text=body"),
        (
            {"a.tsv": "He ran.;He fell.\nHe ate.;He left.\n"},
            "pass --fields context=1,continuation=2",
        ),
        ({"a.txt": 'He ran.,"Oh, no."\n"Go, Tom.",He left.\n'}, "none of 1, 2 is a usual name"),
        ({"a.tsv": "version https://git-lfs.github.com/spec/v1\n"}, "a.tsv:1: is a Git LFS"),
        ({"a.csv": b"PK\x03\x04abc"}, "a.csv:1: is a zip archive or a spreadsheet"),
        ({"a.txt": b"All was fine that day.\nThen came\0\1 this."}, "a.txt:2: is binary"),
        ({"a.txt.gz": gzip.compress(b"A.\nB.\n")[:-5]}, "a.txt.gz: the archive is cut off"),
        ({"a.txt": "Она пришла.".encode("cp1251")}, "a.txt: .* unknown encoding"),
        ({"a.source": "A.", "a_event.source": "[EVENT_s] a"}, "a_event.source:1: expected the"),
        ({"a.tsv": "\n"}, "a.tsv: holds no stories"),
        ({"a.txt": b"Caf\xc3\xa9.\nCaf\xe9.\n"}, "a.txt: .* save it as UTF-8"),
        ({"a.csv": "sentence1,sentence2\nA.,B.\nA.\n"}, "a.csv:3: 1 cells under 2 columns"),
        ({"a.csv": "id,words\n1,A.\n"}, "pass --fields text=words"),
        ({"a.csv": 'sentence1\n"A.\n'}, "a.csv:2: not valid CSV"),
        ({"a.post": "A.\nB.\n", "a.response": "C.\n"}, "a.post has 2 lines but .*a.response has 1"),
        ({"a.source": "A.\nB.\n", "a.target": "\nC.\n"}, 'a.source:1: "target" is empty'),
        ({"a.jsonl": '{"text": "A."}\n{'}, "a.jsonl:2: not valid JSON"),
        ({"a.jsonl": '{"text": "A.", "events": [1]}'}, '"events" must be a string or a list'),
    ],
)
def test_bad_files_name_the_place_and_the_cause(write, files, message):
    first, *_ = [write(name, content) for name, content in files.items()]
    with pytest.raises(UserError, match=message):
        read_stories(first)


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "event,text\n[EVENT_s] x [EVENT_sep] a [EVENT_sep] b [EVENT_e],Go. Go. Go."},
        {"a.csv": "Story;Events\nGo. Go. Go.;a | b"},
        {"a.source.txt": "Go.", "a_event.source.txt": "[EVENT_s] a [EVENT_sep] b [EVENT_e]"},
    ],
)
def test_events_in_other_layouts(write, files):
    first, *_ = [write(name, content) for name, content in files.items()]
    assert read_stories(first)[0].plan == ("a", "b")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Title\nBy me\ntext\nGo. Go.", "a.csv:1: skipped a line above the header (2 in"),
        ("a.csv", "text\n\nGo. Go.\n\n", "a.csv:2: skipped an empty line (2 in all)"),
        ("a.csv", "Story,\nid,text\n1,Go. Go.", "a.csv:1: skipped a line above the header"),
        ("a.txt", "1. Go. Go.", "a.txt:1: skipped a story's number"),
        ("a.tsv", "Go. Go.\tGo.", "a.tsv:1: here and in most stories, several sentences are read"),
        ("a.jsonl", '{"text": "Go. Go.", "events": "a | b | c"}', "not one for each later"),
        ("a.txt", "My stories\nGo. Go.", "a.txt:1: skipped a title"),
        ("a.txt", b"Caf\xe9. Go.", "a.txt: is not UTF-8, so it is read as cp1252"),
        ("a.tsv", 'Go.\t"No."', "a.tsv:1: the quotes around a whole cell are kept"),
    ],
)
def test_what_is_passed_over_or_assumed_is_reported(write, caplog, name, content, message):
    (story,) = read_stories(write(name, content))
    assert len(story.sentences) == 2 and message in caplog.text


def test_a_titles_underline_does_not_join_the_stories(write):
    assert len(read_stories(write("a.txt", "Stories\n=====\n" + "Go. Go.\n" * 3 + "---"))) == 3


@pytest.mark.parametrize(
    "fields",
    [
        '"context": "Go. Run.", "response": "Stop."',
        '"context": "Go.", "target": "Run. Stop."',
        '"text": "Go. Run. Stop.", "target": 1',
        '"sentences": ["Go.", "Run.", "Stop."], "ending": "Stop."',
    ],
)
def test_a_story_in_two_fields(write, fields):
    assert read_stories(write("a.json", f"{{{fields}}}"))[0].sentences == ("Go.", "Run.", "Stop.")


def test_the_authors_events_never_cover_the_first_sentence(write):
    files = {"a.source": "Go.", "a.target": "Go.", "a_event.source": "a | b"}
    first, *_ = [write(name, content) for name, content in files.items()]
    assert read_stories(first)[0].plan == ("a", "b")


def test_unpunctuated_contexts_stay_apart(write):
    assert len(read_stories(write("a.txt", "tom lost his dog\nsue ran\nit rained"))) == 3


def test_stories_in_two_splits_are_reported(write, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    write("train.tsv", "Sue sat.\tAlone.\nTom ran.\tHe didn't stop.\n")
    write("test.txt", "[MALE] ran . he did n't stop .\n")
    warn_of_shared_stories(read_splits(tmp_path, ["train"], ["val", "test"]))
    assert "1 stories are in both train and test" in caplog.text and "train.tsv:2 is" in caplog.text
    assert len(read_input(tmp_path)) == 3


def test_each_split_of_a_folder_has_its_own_layout(write, tmp_path):
    write("train.tsv", "A.\tTrain.\n")
    write("roc_dev.txt", "It was. Val.\n")
    write("test.source", "A.\n")
    write("test.target", "Test.\n")
    found = [read_input(tmp_path, split)[0].sentences[1] for split in ("train", "val", "test")]
    assert found == ["Train.", "Val.", "Test."]


def test_missing_and_ambiguous_splits_are_refused(write, tmp_path):
    write("train.tsv", "A.\tB.\n")
    write("train.txt", "A. B.\n")
    write("test.post", "A.\n")
    for split, message in [
        ("train", "more than one file .* train.tsv, train.txt"),
        ("val", "no val split"),
        ("test", "test.response: no such file"),
    ]:
        with pytest.raises(UserError, match=message):
            read_input(tmp_path, split)


def test_one_file_is_not_two_splits(write, tmp_path):
    write("train_val.tsv", "A.\tB.\n")
    with pytest.raises(UserError, match="more than one split"):
        read_input(tmp_path, "val")


def test_a_context_with_events_stays_whole(write):
    (story,) = read_stories(
        write("a.jsonl", '{"context": "He woke. It rained.", "events": ["a", "b"]}')
    )
    assert (story.sentences, story.plan) == (("He woke. It rained.",), ("a", "b"))


def test_a_single_file_is_split_by_content(write):
    lines = [f"Story {n}.\tEnd.\n" for n in range(400)]
    forward, backward = write("a.tsv", "".join(lines)), write("b.tsv", "".join(lines[::-1]))
    splits = [
        [{story.sentences for story in read_input(file, name)} for name in ("train", "val", "test")]
        for file in (forward, backward)
    ]
    assert splits[0] == splits[1]
    assert sum(map(len, splits[0])) == len(set().union(*splits[0])) == 400
    assert 340 < len(splits[0][0]) < 380


@pytest.mark.slow
def test_the_real_corpora_have_their_documented_sizes(real_data):
    for folder, sizes in {"roc": [55822, 4081, 4081], "roc-masked": [55822, 4908, 4909]}.items():
        assert [len(read_input(real_data / folder, s)) for s in ("train", "val", "test")] == sizes
    assert len(read_stories(real_data / "formats/rocstories_official.csv")) == 1000
    assert len(read_stories(real_data / "formats/cloze_val_spring2016.csv")) == 1871
    assert [len(read_input(real_data / "wp", s)) for s in ("train", "val", "test")] == [500, 50, 50]
    with_events = read_stories(real_data / "formats/stories_with_events.csv")
    assert len(with_events) == 200 and all(story.plan for story in with_events)
    ruled = read_stories(real_data / "formats/sentence_per_line.txt")
    assert [x.sentences for x in ruled] == [
        x.sentences for x in read_input(real_data / "roc-masked", "val")[:10]
    ]
