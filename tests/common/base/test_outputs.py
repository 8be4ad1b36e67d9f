"""No command overwrites what it reads, or works for a file that it cannot write."""

import json
import os
import shutil
from pathlib import Path

import pytest

import etrica_jax.evaluate
import etrica_jax.generate
import shgn_jax.evaluate
import shgn_jax.generate
import shgn_jax.graph
from common.base.errors import UserError
from common.bundled import resolve
from common.scoring.ratings import command as ratings
from common.scoring.report import command as report

STORED = Path(__file__).parents[2] / "release/v1"
COMMANDS = {
    "etrica.generate": etrica_jax.generate,
    "etrica.evaluate": etrica_jax.evaluate,
    "shgn.generate": shgn_jax.generate,
    "shgn.evaluate": shgn_jax.evaluate,
    "graph": shgn_jax.graph,
    "report": report,
    "ratings": ratings,
}
SCORE = "--predictions p.txt --references r.txt"
STUDY = "ratings make --contexts c.txt p.txt r.txt"

# Each command with its last flag open, and files that it reads.
CASES = {
    "etrica.generate --model etrica-model --input a.tsv --output": (
        "a.tsv etrica-model/model.safetensors etrica-model/event_graph.json"
    ),
    "etrica.generate --model etrica-model --input stories --output": "stories/val.tsv",
    "shgn.generate --model shgn-model --input a.post --output": (
        "a.post a.response shgn-model/model.json shgn-model/conceptnet/text.npy"
    ),
    f"etrica.evaluate {SCORE} --contexts c.txt --glove g.txt --output": "p.txt r.txt c.txt g.txt",
    f"shgn.evaluate {SCORE} --against c.txt --output": "r.txt c.txt",
    "etrica.evaluate --model etrica-model --data a.tsv --save-predictions": "a.tsv",
    "shgn.evaluate --model shgn-model --data a.tsv --output": "a.tsv",
    "shgn.evaluate --model shgn-model --cloze a.tsv --output": "a.tsv",
    "graph --input a.tsv --conceptnet triples.tsv --svg": "a.tsv triples.tsv",
    "report shgn-scores.json --output": "shgn-scores.json shgn-scores.stories.jsonl",
    "report shgn-run --csv": "shgn-run/metrics.jsonl",
    f"{STUDY} --output": "c.txt p.txt",
    f"{STUDY} --key": "r.txt",
    "ratings tally --key c.txt p.txt --output": "c.txt",
}


def run(command, *more):
    name, *flags = command.split()
    COMMANDS[name].main([*flags, *map(str, more)])


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, write):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["checkpoints"])
    write("a.tsv", resolve("@sample/val.tsv").read_text().splitlines()[0])
    write("a.post", "Ann ran.\tShe fell.\n")
    write("a.response", "It hurt.\n")
    write("g.txt", resolve("@tiny-vectors.txt").read_bytes())
    for name in "prc":
        write(f"{name}.txt", f"the {name} dog ran .\nit came home .\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", CASES)
def test_an_input_is_not_overwritten(command):
    before = contents()
    for file in CASES[command].split():
        with pytest.raises(UserError, match="would overwrite the input"):
            run(command, file)
    assert contents() == before


def test_whatever_the_spelling(tmp_path):
    os.symlink("r.txt", "soft")
    os.link("r.txt", "hard")
    os.symlink(".", "here")
    for spelling in "./r.txt", tmp_path / "r.txt", "stories/../r.txt", "soft", "hard", "here/r.txt":
        with pytest.raises(UserError, match="would overwrite the input"):
            run(f"shgn.evaluate {SCORE} --output", spelling)


def test_nor_by_the_file_that_goes_beside_the_scores(write):
    write("x.stories.jsonl", '{"text": "a dog ."}\n{"text": "a cat ."}\n')
    with pytest.raises(UserError, match=r"would overwrite the input x\.stories\.jsonl"):
        run("shgn.evaluate --predictions x.stories.jsonl --references r.txt --output x.json")


@pytest.mark.parametrize(
    "command",
    [
        "shgn.evaluate --model shgn-model --output x --save-predictions ./x",
        "report shgn-scores.json --latex x --csv stories/../x",
        f"{STUDY} --output x --key x",
    ],
)
def test_two_outputs_are_not_one_file(command):
    with pytest.raises(UserError, match="are the same file"):
        run(command)


@pytest.mark.parametrize("command", CASES)
def test_a_file_that_cannot_be_written_is_refused_before_anything_is_read(command, monkeypatch):
    monkeypatch.chdir("bart")  # Where none of the inputs is.
    for file in "/proc/out", "missing/out", "..", "x" * 300:  # Not even root can write these.
        with pytest.raises(UserError, match="cannot write"):
            run(command, file)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "command",
    [
        "etrica.generate --model etrica-model --input a.tsv --output",
        f"shgn.evaluate {SCORE} --output",
        "shgn.evaluate --model shgn-model --data a.tsv --save-predictions",
        "graph --input a.tsv --svg",
    ],
)
def test_a_result_that_cannot_be_written_after_all_is_printed(command, capsys):
    run(command, "kept")
    capsys.readouterr()
    with pytest.raises(UserError, match=r"No space left.*on standard output instead"):
        run(command, "/dev/full")
    assert Path("kept").read_text() in capsys.readouterr().out


def test_an_earlier_output_is_replaced(write):
    file = write("scores.json", "old")
    run(f"shgn.evaluate {SCORE} --output scores.json")
    assert json.loads(file.read_text())["count"] == 2
