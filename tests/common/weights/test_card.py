import json
import shutil

import yaml

from common.weights.card import make_card, with_scores
from etrica_jax.evaluate import evaluate
from tests.support import journal


def test_a_card_has_the_data_the_settings_and_the_validation_scores(shgn_run):
    card, last = (shgn_run / "model/README.md").read_text(), journal(shgn_run)[-1]
    hashes = json.loads((shgn_run / "config.json").read_text())["prepared"]["sha256"]
    assert yaml.safe_load(card.split("---\n")[1])["language"] == "en"
    assert f"| train | 176 | {hashes['train']} |" in card
    assert "\ntrain.learning_rate = 0.003\n" in card
    assert f"step 20, with a validation loss of {last['val_loss']:.3f}" in card


def test_evaluating_adds_a_row_and_keeps_what_its_owner_wrote(etrica_run, tmp_path):
    run = tmp_path / "run"
    shutil.copytree(etrica_run, run, ignore=shutil.ignore_patterns("scores", "checkpoints"))
    card = run / "model/README.md"
    card.write_text(card.read_text() + "\nMy own words.\n")
    found = [evaluate(x, "val", seed=seed) for x, seed in ((run, 0), (run / "model", 1), (run, 0))]
    rows = [line for line in card.read_text().splitlines() if "16 of @sample, val" in line]
    assert len(rows) == 2 and card.read_text().endswith("\nMy own words.\n")
    for seed in (0, 1):
        (row,) = (row for row in rows if f"`seed={seed}`" in row)
        assert f"| {found[seed]['rouge1']:.2f} |" in row and "`top_p=0.9`" in row


def test_a_card_that_cannot_be_read_costs_no_scores(etrica_run, tmp_path, caplog):
    run = shutil.copytree(etrica_run, tmp_path / "run")
    (run / "model/README.md").write_bytes(b"caf\xe9")
    assert evaluate(run, "val")["count"] == 16 and "may lack these scores" in caplog.text
    assert (run / "model/README.md").read_bytes() == b"caf\xe9"


def test_a_row_names_its_planner():
    data = {"path": None, "stories": {"val": 3}, "sha256": {"val": ""}}
    decoding = {"do_sample": False, "num_beams": 1, "seed": 0, "events": "planned"}
    scores = {"data": data, "decoding": decoding | {"planner": "model"}}
    assert "`events=planned`, `planner=model` |" in with_scores(
        make_card("", {}, data, None), [scores]
    )


def test_a_path_is_shortened_and_stays_text():
    path = "/home/ann/<b>|[x](y)\n```\n.csv"
    data = {"path": path, "stories": {}, "sha256": {}}
    card = make_card("", {"data": {"path": path, "conceptnet": "/home/ann/a, ~/ann/b"}}, data, None)
    assert "ann" not in card and 'data.conceptnet = "a,b"' in card
    assert r"From &lt;b&gt;\|\[x\](y) \`\`\` .csv." in card
    assert card.splitlines().count("```") == 2
