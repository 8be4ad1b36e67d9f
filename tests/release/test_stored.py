"""What each released format stored still opens, and gives what it gave then."""

import json
import shutil
from pathlib import Path

import pytest

from common.base.config import flatten
from common.scoring.report import command as report
from tests.release.outputs import PACKAGES, evaluate, losses, sources, train, written

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
pytestmark = [
    pytest.mark.parametrize("kind", PACKAGES),
    pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name),
]


@pytest.fixture
def expected(folder, kind):
    return json.loads((folder / f"{kind}-expected.json").read_text())


def test_a_model_writes_and_scores_as_it_did(folder, kind, expected):
    model = folder / f"{kind}-model"
    assert written(kind, model) == expected["written"] != ""
    assert evaluate(kind, model, folder)["ppl"] == pytest.approx(expected["ppl"], rel=1e-5)


def test_a_run_resumes_as_it_did(folder, kind, expected, tmp_path):
    run, logged = shutil.copytree(folder / f"{kind}-run", tmp_path / "run"), []
    record = json.loads((run / "config.json").read_text())
    for key in ("format_version", "written_by", "prepared"):
        del record[key]
    train(kind, flatten(record) | sources(kind, folder), run, on_log=logged.append)
    assert [line["step"] for line in logged] == [5, 6, 6]
    assert losses(run) == pytest.approx(expected["losses"], rel=1e-5)


def test_an_unfinished_run_writes(folder, kind, tmp_path):
    if not (folder / f"{kind}-run/stages.json").exists():
        pytest.skip("this release stored no stages")
    assert written(kind, shutil.copytree(folder / f"{kind}-run", tmp_path / "run"))


def test_scores_and_a_log_make_a_report(folder, kind, tmp_path, capsys):
    scores, page = folder / f"{kind}-scores.json", tmp_path / "report.html"
    report.main([str(scores), str(folder / f"{kind}-run"), f"--output={page}"])
    assert f"{json.loads(scores.read_text())['ppl']:.2f}" in capsys.readouterr().out
    assert "Training loss" in page.read_text() and "Reference" in page.read_text()
