"""The published predictions, their scores and the manual agree."""

import json
from pathlib import Path

import pytest

import etrica_jax.evaluate
import shgn_jax.evaluate
from common.base.cache import fingerprint
from common.base.config import load_config
from common.text.sentences import split_sentences
from common.text.splits import read_input
from etrica_jax.task import TASK

ROOT = Path(__file__).parents[1]
EVERY_ROW = pytest.mark.parametrize(
    "predictions", sorted(ROOT.glob("results/**/*.txt")), ids=lambda file: file.stem
)
# For each folder and paper: the command, the references and how many of them are scored.
SPLITS = {
    ("results", "etrica"): (etrica_jax.evaluate.main, "roc-masked/test.target", 4909),
    ("results", "shgn"): (shgn_jax.evaluate.main, "roc/test.response", 4081),
    ("baselines", "shgn"): (shgn_jax.evaluate.main, "roc/test.response", 4081),
    ("ablations", "etrica"): (etrica_jax.evaluate.main, "roc-masked/val.txt", 1000),
    ("ablations", "shgn"): (shgn_jax.evaluate.main, "roc/val.response", 1000),
    ("wp", "etrica"): (etrica_jax.evaluate.main, "wp/test.wp_target", 199),
}
OVERLAP = ["rouge1", "rouge2", "rougeL", "bleu1", "bleu2", "bleu3", "bleu4"]
PUBLISHED_ROUGE = [f"{key}_published" for key in OVERLAP[:3]]


def scores_of(predictions):
    return json.loads(predictions.with_suffix(".json").read_text())


def split_of(predictions):
    return SPLITS[predictions.parent.name, predictions.stem.partition("_")[0]]


def writing_prompts(first, real_data, write):
    """The references of the WritingPrompts rows: one file's stories, then the end of another."""
    more = (real_data / "extra/wp_more.wp_target").read_text().splitlines()[-150:]
    file = write("test.wp_target", "".join(f"{line}\n" for line in first + more))
    _, codec = TASK.build(load_config("configs/wp.py"))
    stories = codec.trimmed(read_input(file, None), "test")
    return [" ".join(map(codec.form.to_corpus, story.sentences[1:])) for story in stories]


@EVERY_ROW
def test_the_scores_are_those_of_these_predictions_and_none_is_left_out(predictions):
    lines, scores = predictions.read_text().splitlines(), scores_of(predictions)
    assert len(lines) == scores["count"] == split_of(predictions)[2]
    assert fingerprint(lines) == scores["predictions_sha256"]


@EVERY_ROW
def test_the_manual_gives_these_scores(predictions):
    rows = (ROOT / "docs/results.md").read_text().splitlines()
    link = f"(../{predictions.relative_to(ROOT).as_posix()})"
    (row,) = (x for x in rows if x.startswith("|") and link in x)
    scores = scores_of(predictions)
    assert [key for key in OVERLAP[:5] if f" {scores[key]:.2f} |" not in row] == []


@pytest.mark.slow
@EVERY_ROW
def test_scoring_again_gives_the_same(predictions, real_data, write, capsys):
    main, split, count = split_of(predictions)
    lines = (real_data / split).read_text().splitlines()[:count]
    if split.endswith(".txt"):  # Whole stories, whose first sentence is the context.
        lines = [" ".join(split_sentences(story)[1:]) for story in lines]
    elif split.endswith(".wp_target"):
        lines = writing_prompts(lines, real_data, write)
    references = write("references.txt", "".join(f"{line}\n" for line in lines))
    main(["--predictions", str(predictions), "--references", str(references)])
    again, scores = json.loads(capsys.readouterr().out), scores_of(predictions)
    keys = [key for key in (*OVERLAP, *PUBLISHED_ROUGE) if key in scores]
    assert [again[key] for key in keys] == pytest.approx([scores[key] for key in keys])


def is_a_row(document, scores, keys, digits):
    cells = " | ".join(f"{scores[f'{key}_published']:.{digits}f}" for key in keys)
    return f"| {cells} |" in (ROOT / document).read_text()


@pytest.mark.parametrize("name", ["etrica", "etrica_strict", "etrica_best"])
def test_the_manual_compares_with_the_paper_by_its_procedure(name):
    assert is_a_row("docs/results.md", scores_of(ROOT / f"results/{name}.txt"), OVERLAP[:5], 2)


def test_the_readme_gives_the_headline():
    scores = scores_of(ROOT / "results/etrica.txt")
    assert is_a_row("README.md", scores, ["bleu1", "bleu2", *OVERLAP[:3]], 1)
