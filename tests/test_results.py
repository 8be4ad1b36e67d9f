"""The published predictions, their scores and the manual agree."""

import json
from pathlib import Path

import pytest

import etrica_jax.evaluate
import shgn_jax.evaluate
from common.cache import fingerprint

ROOT = Path(__file__).parents[1]
EVERY_ROW = pytest.mark.parametrize(
    "predictions", sorted(ROOT.glob("results/*.txt")), ids=lambda file: file.stem
)
# Each paper's command, references and number of test stories.
PAPERS = {
    "etrica": (etrica_jax.evaluate.main, "roc-masked/test.target", 4909),
    "shgn": (shgn_jax.evaluate.main, "roc/test.response", 4081),
}
OVERLAP = ["rouge1", "rouge2", "rougeL", "bleu1", "bleu2", "bleu3", "bleu4"]


def scores_of(predictions):
    return json.loads(predictions.with_suffix(".json").read_text())


def paper_of(predictions):
    return PAPERS[predictions.stem.partition("_")[0]]


@EVERY_ROW
def test_the_scores_are_those_of_these_predictions_on_the_whole_split(predictions):
    lines, scores = predictions.read_text().splitlines(), scores_of(predictions)
    assert len(lines) == scores["count"] == paper_of(predictions)[2]
    assert fingerprint(lines) == scores["predictions_sha256"]


@EVERY_ROW
def test_the_manual_gives_these_scores(predictions):
    rows = (ROOT / "docs/results.md").read_text().splitlines()
    (row,) = (x for x in rows if x.startswith("|") and f"results/{predictions.name})" in x)
    scores = scores_of(predictions)
    assert [key for key in OVERLAP[:5] if f" {scores[key]:.2f} |" not in row] == []


@pytest.mark.slow
@EVERY_ROW
def test_scoring_again_gives_the_same(predictions, real_data, capsys):
    main, references, _ = paper_of(predictions)
    main(["--predictions", str(predictions), "--references", str(real_data / references)])
    again, scores = json.loads(capsys.readouterr().out), scores_of(predictions)
    assert [again[key] for key in OVERLAP] == pytest.approx([scores[key] for key in OVERLAP])
