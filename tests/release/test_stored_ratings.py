"""A study that the first release made and tallied. Its answers are synthetic: random draws."""

import json
import shutil
from pathlib import Path

import pytest

from common.scoring.ratings.command import main

MAKE = "make one.txt other.txt --contexts contexts.txt --output page.html".split()


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "v1/ratings", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def shown():
    return next(x for x in Path("page.html").read_text().splitlines() if "const study =" in x)


def test_its_answers_tally_as_they_did(capsys):
    main(["tally", "--key=page.key.json", *map(str, Path("answers").iterdir())])
    found, then = json.loads(capsys.readouterr().out), json.loads(Path("tally.json").read_text())
    assert {name: found[name] for name in then} == then


def test_making_it_again_beside_its_key_gives_the_same_study(caplog):
    before = shown(), Path("page.key.json").read_text()
    main(MAKE)
    assert (shown(), Path("page.key.json").read_text()) == before
    assert "with its texts as given" in caplog.text and "no capitals" in caplog.text


def test_as_given_makes_it_without_its_key():
    before = Path("page.key.json").read_text()
    Path("page.key.json").unlink()
    main([*MAKE, "--as-given"])
    assert Path("page.key.json").read_text() == before
