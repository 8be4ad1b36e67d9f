"""Which fields and lines make a story: as usual, as the user says, or after asking."""

import json
import logging
import re
import shlex

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from common.base.errors import UserError
from common.text.readers import read_stories
from common.text.reading import Reading
from common.text.splits import read_input

ANN, BO = ("Ann ran.", "She fell.", "It hurt."), ("Bo sat.", "He ate.", "He slept.")
A, B = " ".join(ANN), " ".join(BO)
FIRSTS, RESTS = [ANN[0], BO[0]], ["She fell. It hurt.", "He ate. He slept."]


def records(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join(json.dumps(dict(zip(columns, row, strict=True))) for row in rows)


def turns(prompt, answer):
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]


def read(path, split=None, **settings):
    return [story.sentences for story in read_input(path, split, Reading(**settings))]


USUAL = [
    *(
        ("a.jsonl", records(**{first: FIRSTS, rest: RESTS}))
        for first, rest in [
            ("source", "target"),
            ("prompt", "completion"),
            ("Input", "Output"),
            ("input_text", "target_text"),
            ("context", "output"),
            ("prompt", "response"),
            ("context", "generated_text"),
        ]
    ),
    ("a.jsonl", records(story=[A, B], prompt=FIRSTS, continuation=RESTS)),
    ("a.jsonl", records(prompt=FIRSTS, completion=[A, B])),
    ("a.jsonl", records(text=[A, B], source=["web", "web"], target=[0, 1])),
    ("a.json", f'["{A}"]\n["{B}"]'),
    ("a.json", json.dumps({"text": [A, B]})),
    ("a.json", json.dumps({"id": [1, 2], "sentences": [ANN, BO]})),
    ("a.json", json.dumps({"s17": A, "s4": B})),
    # As pandas writes: columns, index, split, table and values.
    ("a.json", json.dumps({"id": {"0": 7, "1": 8}, "text": {"0": A, "1": B}})),
    ("a.json", json.dumps({"0": {"id": 7, "text": A}, "1": {"id": 8, "text": B}})),
    ("a.json", json.dumps({"columns": ["n", "text"], "index": [0, 1], "data": [[7, A], [8, B]]})),
    ("a.json", json.dumps({"schema": {"fields": []}, "data": [{"text": A}, {"text": B}]})),
    ("a.json", json.dumps([ANN, BO])),
    ("a.csv", f',sentences\n0,"{list(ANN)}"\n1,"{list(BO)}"\n'),
    ("a.tsv", f"text\n{A}\n{B}\n"),
    ("a.txt.gz", f"{A}\n{B}\n"),
    ("a.txt", f"The Run\n\n{A}\n\nWho Sat Down?\n\n{B}\n"),
    ("a.txt", f"1. The Run\n{A}\n2. The Meal\n{B}\n"),
    ("a.txt", f"The Run\n=======\n{A}\n\nThe Meal\n========\n{B}\n"),
    ("a.txt", "RUN\n\nAnn ran. She\nfell. It hurt.\n\n* * *\n\nSIT\n\nBo sat. He\nate. He slept."),
    ("a.txt", "\n".join(["Story 1", *ANN, "", "Story 2", *BO])),
    ("a.txt", f"Story 1: {A}\nStory 2: {B}"),
    ("a.txt", f"- {A}\n- {B}"),
    ("a.txt", "- Ann ran. She\n  fell. It hurt.\n- Bo sat. He\n  ate. He slept."),
    ("a.md", "\n\n".join("\n".join(f"* {x}" for x in story) for story in (ANN, BO))),
    ("a.txt", "\n\n".join("\n".join(f"{n}. {x}" for n, x in enumerate(y, 1)) for y in (ANN, BO))),
    ("a.tsv", "\n".join(["```tsv", "\t".join(ANN), "\t".join(BO), "```"])),
    ("a.txt", f"```json\n{records(text=[A, B])}\n```"),
    ("a.jsonl", records(text=[A, f"The Meal\n{B}"])),
    ("a.jsonl", records(text=[f"A bad run\n\n{A}", "", B])),
    ("a.jsonl", records(text=[A, B], events=[float("nan")] * 2)),
    ("a.jsonl", records(instruction=["Go on."] * 2, input=[ANN[0], ""], output=[RESTS[0], B])),
]


@pytest.mark.parametrize(("name", "content"), USUAL)
def test_usual_layouts_need_no_flag(write, name, content):
    assert read(write(name, content)) == [ANN, BO]


@pytest.mark.parametrize(
    ("name", "content", "flag"),
    [
        ("a.jsonl", records(text=[A, B], ending=["sad", "calm"]), "--fields text=text,ending="),
        ("a.jsonl", records(input=[A, B], output=[0, 1]), "--fields context=input,ending="),
        ("a.jsonl", records(a=FIRSTS, b=RESTS), "--fields context=a,continuation=b"),
        (
            "a.jsonl",
            records(context=FIRSTS, text=RESTS),
            "--fields context=context,continuation=text",
        ),
        ("a.csv", f'text,event\n{A},"ran,fell"\n{B},"sat,ate"', "--fields events="),
        ("a.csv", f"id,body\n1,{A}\n2,{B}", "--fields text=body"),
        ("a.csv", f"{','.join(ANN)}\n{','.join(BO)}", "--fields text=1+2+3"),
        ("a.txt", f"The Run\t{A}\nThe Meal\t{B}", "--fields text=2"),
        ("a.json", json.dumps([[7, A], [8, B]]), "--fields text=2"),
        ("a.txt", f"Ann ran.|||{RESTS[0]}\nBo sat.|||{RESTS[1]}", "--layout 'line:|||'"),
        ("a.txt", f"Ann ran.\n\n{RESTS[0]}\n\n\n\nBo sat.\n\n{RESTS[1]}", "--layout section"),
        ("a.txt", f"{RESTS[0]}\n{A}\n\n{RESTS[1]}\n{B}", "--layout paragraph"),
        ("a.json", json.dumps({"0": ANN, "1": BO}), "--layout line"),
        ("a.json", json.dumps({0: dict(enumerate(ANN)), 1: dict(enumerate(BO))}), "--layout line"),
        ("a.jsonl", records(text=[A, B], endings=[RESTS] * 2), "--fields text=text,ending="),
        (
            "a.jsonl",
            records(chat=[turns(*pair) for pair in zip(FIRSTS, RESTS, strict=True)]),
            "--fields context=chat.user,continuation=chat.assistant",
        ),
    ],
)
def test_a_doubt_shows_the_flag_that_settles_it(write, name, content, flag):
    with pytest.raises(UserError, match=re.escape(f"pass {flag}")):
        read(path := write(name, content))
    setting, value = shlex.split(flag)
    stories = read_stories(path, Reading(**{setting[2:]: value}))
    assert [(x.sentences[-3:], x.plan) for x in stories] == [(ANN, None), (BO, None)]


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv", f"id,body\n1,{A}\n2,{B}", dict(fields="text=2")),
        ("a.txt", f"id\tBody\n1\t{A}\n2\t{B}", dict(fields="text=body")),
        ("a.tsv", "\n".join("\t".join(["7", *x]) for x in (ANN, BO)), dict(fields="text=2-9")),
        ("a.jsonl", records(meta=[{"body": A}, {"body": B}]), dict(fields="text=meta.body")),
        ("a.jsonl", records(context=FIRSTS, target=[A, B], x=RESTS), dict(fields="continuation=x")),
        ("a.txt", f"7 ## {A} ## 0\n8 ## {B} ## 1", dict(fields="text=2", layout="line:##")),
        ("a.txt", "\n".join(" <P> ".join(x) for x in (ANN, BO)), dict(layout=":<P>")),
    ],
)
def test_settings_choose_fields_and_separators(write, name, content, settings):
    assert read(write(name, content), **settings) == [ANN, BO]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(fields="text=bdy"), "has no field 'bdy'; it has id, body"),
        (dict(fields="text=3"), "has no field '3'"),
        (dict(fields="body"), "--fields takes ROLE=NAME"),
        (dict(fields="story=body"), "a role in --fields is 'story'"),
        (dict(layout="page"), "--layout is 'page'"),
    ],
)
def test_wrong_settings_are_refused(write, settings, message):
    with pytest.raises(UserError, match=message):
        read(write("a.csv", f"id,body\n1,{A}"), **settings)


def test_one_line_says_what_was_read_and_a_warning_what_was_not(write, caplog):
    caplog.set_level(logging.INFO)
    path = write(
        "a.jsonl", records(id=[1, 2], source=FIRSTS, target=RESTS, moral=["Do not run."] * 2)
    )
    read(path)
    assert caplog.messages == [
        f"{path}: JSON; stories: 2; used context=source, continuation=target; left id, moral; "
        "sentences in the first: 3",
        f"warning: {path}: the running text in moral is not read; --fields chooses what is",
    ]


@pytest.mark.parametrize("form", [list, lambda column: dict(enumerate(column))])
def test_numbered_keys_may_be_columns(write, form):
    columns = {n: form(column) for n, column in enumerate(zip(ANN, BO, strict=True))}
    with pytest.raises(UserError, match=re.escape("or --fields text=0+1+2")):
        read(path := write("a.json", json.dumps(columns)))
    assert read(path, fields="text=0+1+2") == [ANN, BO]


def test_a_stray_key_in_a_column_is_no_story(write):
    with pytest.raises(UserError, match="remove the key 'dtype'"):
        read(write("a.json", json.dumps({"text": {0: A, 1: B, "dtype": "object"}})))


def test_a_title_on_only_some_stories(write):
    path = write("a.txt", "\n".join([*ANN, "", "The Meal", *BO, "", *ANN]))
    with pytest.raises(UserError, match="or --layout paragraph"):
        read(path)
    assert read(path, layout="paragraph") == [ANN, BO, ANN]


def test_a_dash_that_opens_dialogue_is_no_bullet(write):
    assert read(write("a.txt", f"{A}\n- Go, he said.\n{B}"))[1] == ("- Go, he said.",)


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("a.txt", f"{A}\n\nA good meal\n{B}", "a.txt:3: what may be a title"),
        ("a.tsv", "A.\tB.\nThe Meal\tC.\nD.\tE.", "a.tsv:2: what may be a title"),
        ("a.jsonl", records(text=[f"- {A}", f"- {B}"]), "start with a mark such as -"),
        ("a.jsonl", records(story_id=[7, 7, 7], text=ANN), "rows share a story's id"),
    ],
)
def test_what_may_be_misread_gets_a_warning(write, caplog, name, content, warning):
    read(write(name, content))
    assert warning in caplog.text


@pytest.mark.parametrize(
    "files",
    [
        {"plain_text/train.txt": f"{A}\n{B}"},
        {"train/stories.txt": f"{A}\n{B}"},
        {"train-0.jsonl": records(text=[A]), "train-1.jsonl": records(text=[B])},
        {"source.txt": "\n".join(FIRSTS), "target.txt": "\n".join(RESTS)},
    ],
)
def test_other_usual_folders(write, tmp_path, files):
    for name, content in files.items():
        write(name, content)
    assert read(tmp_path) == [ANN, BO]


def test_a_mark_in_the_text_is_named(write, caplog):
    read(write("a.txt", "Ann ran . <P> She fell ."))
    assert "<P> is read as text" in caplog.text and "--layout ':<P>'" in caplog.text


@pytest.mark.parametrize(
    ("header", "fields"),
    [
        ("input_sentence_1,sentence_quiz1,sentence_quiz2,answer_right_ending", None),
        ("sentence1,ending1,ending2,label", "answer=label"),
        ("start,b,a,n", "context=start,choices=b+a,answer=n"),
    ],
)
def test_story_cloze_in_each_naming(write, header, fields):
    path = write("a.csv", f"{header}\nAnn ran.,She flew.,She fell.,2")
    (story,) = read_stories(path, Reading(fields))
    assert (story.sentences, story.wrong_ending) == (ANN[:2], "She flew.")


def test_story_cloze_without_answers(write):
    header = "InputSentence1,RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2"
    path = write("a.csv", f"{header}\nAnn ran.,She flew.,She fell.")
    with pytest.raises(UserError, match="no column of answers"):
        read(path)
    assert read(path, fields="choices=") == [ANN[:1]]


@pytest.mark.parametrize(
    "names",
    [
        ("test.src", "test.tgt"),
        ("src-test.txt", "tgt-test.txt"),
        ("test_source.txt", "test_target.txt"),
        ("test.src.tok", "test.tgt.tok"),
    ],
)
def test_src_goes_with_tgt(write, tmp_path, names):
    first, _ = map(write, names, ["Ann ran. She fell.\n", "It hurt.\n"])
    assert read(first) == read(tmp_path, "test") == [ANN]


def test_hints_altered_copies_are_skipped(write, caplog):
    write("a.target", "She fell.<mask><s>It hurt.<mask><s>\nIt hurt.<mask><s>She fell.<mask><s>\n")
    assert read(write("a.source", "Ann ran.\nAnn ran.\n")) == [ANN]
    assert "a.source:2: skipped HINT's altered copy" in caplog.text


def test_a_story_without_its_last_full_stop_keeps_the_titles_out(write):
    stories = read(write("a.txt", f"The Run\n\n{A}\n\nThe Meal\n\n{B[:-1]}"))
    assert stories == [ANN, ("Bo sat.", "He ate.", "He slept")]


def test_openings_without_a_full_stop_are_not_titles(write):
    assert len(read(write("a.txt", "Ann ran off\nBo sat.\nCy ate lunch\nDi slept."))) == 4


def test_a_closing_rule_makes_one_story_of_its_sentences(write):
    assert read(write("a.txt", "\n".join([*ANN, "-----"]))) == [ANN]


@pytest.mark.parametrize("text", ["Go.", "A.\tB.", "Ann ran.\u200b It hurt.", "Ann said 酬底撤垂."])
def test_utf_8_is_never_taken_for_another_encoding(write, text):
    assert " ".join(read(write("a.txt", text + "\n"))[0]) == text.replace("\t", " ")


@pytest.mark.parametrize(
    "names",
    [
        ("9.txt", "10.txt"),
        ("a long run.txt", "the taste test.txt"),
        ("a_run.txt", "moving_target.txt"),
    ],
)
def test_a_folder_with_a_story_in_each_file(write, tmp_path, names):
    write(names[0], f"The Run\n\nAnn ran.\n\n{RESTS[0]}\n")
    write(names[1], B)
    write("README.txt", "These are stories. Read them.")
    assert read(tmp_path) == [ANN, BO]


def test_other_texts_beside_a_split_are_reported(write, tmp_path, caplog):
    write("roc_test.txt", f"{A}\n{B}\n")
    write("notes.txt", "Do not train on these.")
    assert read(tmp_path) == [ANN, BO] and "names no split: notes.txt" in caplog.text


def test_a_folder_as_datasets_saves_it(write, tmp_path):
    write("dataset_dict.json", "{}")
    for split, story in {"train": ANN, "validation": BO}.items():
        folder, table = write(f"{split}/state.json", "{}").parent, pa.table({"sentences": [story]})
        write(f"{split}/dataset_info.json", "{}")
        for name in ("data-00000-of-00001.arrow", "cache-1f.arrow"):
            with pa.ipc.new_stream(folder / name, table.schema) as stream:
                stream.write(table)
    assert read(tmp_path) == [ANN, BO]
    assert read(tmp_path, "val") == read(tmp_path / "validation") == [BO]


def test_the_hubs_shards_are_one_split_and_must_all_be_there(tmp_path):
    (tmp_path / "data").mkdir()
    shards = [tmp_path / f"data/train-0000{n}-of-00002.parquet" for n in range(2)]
    for shard, text in zip(shards, [A, B], strict=True):
        pa.parquet.write_table(pa.table({"text": [text]}), shard)
    assert read(tmp_path, "train") == [ANN, BO] and read(shards[1]) == [BO]
    shards[1].unlink()
    with pytest.raises(UserError, match="found 1 of the 2 parts"):
        read(tmp_path, "train")


def test_feather_is_read_and_damaged_parquet_refused(write, tmp_path):
    pa.feather.write_feather(
        pa.table({"prompt": FIRSTS, "completion": RESTS}), tmp_path / "a.arrow"
    )
    assert read(tmp_path / "a.arrow") == [ANN, BO]
    with pytest.raises(UserError, match="is cut off, damaged"):
        read(write("a.parquet", b"PAR1"))
