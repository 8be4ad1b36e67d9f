import pytest

from common.errors import UserError
from common.text.readers import read_stories
from common.text.splits import read_split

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
        ({"a.json": "[]"}, "as a .jsonl file"),
        ({"a.tsv": "\n"}, "a.tsv: holds no stories"),
        ({"a.txt": b"Fine.\nCaf\xe9.\n"}, "a.txt:2: not UTF-8"),
        ({"a.csv": "sentence1,sentence2\nA.,B.\nA.\n"}, "a.csv:3: 1 cells under 2 columns"),
        ({"a.csv": "id,words\n1,A.\n"}, "a.csv:1: expected a header"),
        ({"a.csv": 'sentence1\n"A.\n'}, "a.csv:2: not valid CSV"),
        ({"a.post": "A.\nB.\n", "a.response": "C.\n"}, "a.post has 2 lines but .*a.response has 1"),
        ({"a.source": "A.\nB.\n", "a.target": "C.\n\n"}, "a.target:2: the story is empty"),
        ({"a.jsonl": '{"text": "A."}\n{'}, "a.jsonl:2: not valid JSON"),
        ({"a.jsonl": '{"text": "A.", "events": "b"}'}, '"events" must be a list of strings'),
    ],
)
def test_bad_files_name_the_place_and_the_cause(write, files, message):
    first, *_ = [write(name, content) for name, content in files.items()]
    with pytest.raises(UserError, match=message):
        read_stories(first)


def test_each_split_of_a_folder_has_its_own_layout(write, tmp_path):
    write("train.tsv", "A.\tTrain.\n")
    write("roc_dev.txt", "It was. Val.\n")
    write("test.source", "A.\n")
    write("test.target", "Test.\n")
    found = [read_split(tmp_path, split)[0].sentences[1] for split in ("train", "val", "test")]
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
            read_split(tmp_path, split)


def test_one_file_is_not_two_splits(write, tmp_path):
    write("train_val.tsv", "A.\tB.\n")
    with pytest.raises(UserError, match="more than one split"):
        read_split(tmp_path, "val")


def test_a_context_with_events_stays_whole(write):
    (story,) = read_stories(
        write("a.jsonl", '{"context": "He woke. It rained.", "events": ["a", "b"]}')
    )
    assert (story.sentences, story.plan) == (("He woke. It rained.",), ("a", "b"))


def test_a_single_file_is_split_by_content(write):
    lines = [f"Story {n}.\tEnd.\n" for n in range(400)]
    forward, backward = write("a.tsv", "".join(lines)), write("b.tsv", "".join(lines[::-1]))
    splits = [
        [{story.sentences for story in read_split(file, name)} for name in ("train", "val", "test")]
        for file in (forward, backward)
    ]
    assert splits[0] == splits[1]
    assert sum(map(len, splits[0])) == len(set().union(*splits[0])) == 400
    assert 340 < len(splits[0][0]) < 380


@pytest.mark.slow
def test_the_real_corpora_have_their_documented_sizes(real_data):
    for folder, sizes in {"roc": [55822, 4081, 4081], "roc-masked": [55822, 4908, 4909]}.items():
        assert [len(read_split(real_data / folder, s)) for s in ("train", "val", "test")] == sizes
    assert len(read_stories(real_data / "formats/rocstories_official.csv")) == 1000
    assert len(read_stories(real_data / "formats/cloze_val_spring2016.csv")) == 1871
