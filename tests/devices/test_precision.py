"""`float32` means float32 on every device, and scores say what they were computed in."""

import json
import re
import shutil

import jax
import pytest

import etrica_jax.evaluate
import etrica_jax.task
import shgn_jax.evaluate
import shgn_jax.task
from common.ahead_of_time.programs import programs
from common.base.config import load_config
from common.base.errors import UserError
from common.base.sharding import Placement

PACKAGES = {"roc": etrica_jax, "shgn_roc": shgn_jax}
pytestmark = pytest.mark.parametrize("name", PACKAGES)


def test_every_float32_product_asks_an_accelerator_for_all_its_bits(name):
    config = load_config(f"configs/{name}.py:tiny", {"train.precision": "float32"})
    model, _, dataset = prepared = PACKAGES[name].task.TASK.prepare(config)
    last = {"last": prepared.collator(model)}
    for program in programs(config, last, dataset.split("train"), Placement()):
        exported = jax.export.export(program.function, platforms=["cuda"])(*program.arguments)
        products = re.findall(r"dot_general.*xf32>\) ->.*", exported.mlir_module())
        assert len(products) > 5
        assert not [line for line in products if "precision = [HIGHEST, HIGHEST]" not in line]


def test_scores_record_the_precision_and_the_device(name, etrica_run, shgn_run, tmp_path, capsys):
    source = etrica_run if name == "roc" else shgn_run
    run = shutil.copytree(source, tmp_path / "run", ignore=lambda *_: ["scores", "checkpoints"])
    scores = []
    for flags in [], ["--precision=bfloat16"]:
        PACKAGES[name].evaluate.main([f"--model={run}", "--limit=2", *flags])
        scores.append(json.loads(capsys.readouterr().out))
    full, half = scores
    assert (full["precision"], half["precision"], half["device"]) == ("float32", "bfloat16", "cpu")
    assert 0 < abs(half["ppl"] / full["ppl"] - 1) < 0.02
    assert len(list(run.glob("scores/*.json"))) == 2  # Neither replaces the other.
    with pytest.raises(UserError, match="precision is 'half'"):
        PACKAGES[name].load(run, precision="half")
