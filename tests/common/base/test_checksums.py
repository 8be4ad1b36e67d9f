"""One flipped bit in a stored file is found, wherever it is."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import etrica_jax
import shgn_jax
from common.base.config import load_config
from common.base.errors import UserError
from common.bundled import resolve
from shgn_jax.graphs.knowledge import Knowledge
from shgn_jax.task import TASK

STORED = Path(__file__).parents[2] / "release/v1"


def flip(file, rng):
    """Returns what the file held."""
    whole = file.read_bytes()
    changed = bytearray(whole)
    changed[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
    file.write_bytes(changed)
    return whole


def files_in(folder):
    return sorted(file for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize(("package", "count"), [(etrica_jax, 3), (shgn_jax, 9)])
def test_a_models_damaged_file_is_named(package, count, etrica_run, shgn_run, tmp_path):
    run, rng = etrica_run if package is etrica_jax else shgn_run, random.Random(0)
    folder = shutil.copytree(run / "model", tmp_path / "model")
    files = [file for file in files_in(folder) if file.name not in ("model.json", "README.md")]
    assert len(files) == count
    for file in files:
        whole = flip(file, rng)
        with pytest.raises(UserError, match=f"^{file}: damaged: it has changed"):
            package.load(folder)
        file.write_bytes(whole)
    for file in folder.rglob("*.json"):  # As Git checks them out on Windows.
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert package.load(folder).params


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_model_without_sums_is_refused_if_a_weight_is_not_finite(tmp_path, value):
    folder = shutil.copytree(STORED / "etrica-model", tmp_path / "model")
    assert "checksums" not in json.loads((folder / "model.json").read_text())
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    tensors["decoder/norm/bias"][1] = value
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    with pytest.raises(UserError, match="damaged: decoder/norm/bias is not finite"):
        etrica_jax.load(folder)


def test_an_index_without_sums_gives_no_traceback(tmp_path):
    folder, rng = (
        shutil.copytree(STORED / "shgn-model/conceptnet", tmp_path / "x"),
        random.Random(0),
    )
    refused = 0
    for file in files_in(folder) * 50:
        whole = flip(file, rng)
        try:
            knowledge = Knowledge(folder)
        except UserError:
            refused += 1
        else:
            for concept in range(len(knowledge)):
                neighbours = knowledge.neighbours(knowledge[concept])
                assert (knowledge.degrees(neighbours) >= 0).all()
        file.write_bytes(whole)
    assert refused > 100


def test_a_damaged_index_is_built_again(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path))
    triples, rng = str(resolve("@sample/triples.tsv")), random.Random(0)
    files = files_in(Path(Knowledge.index(triples).folder))
    for file in files:
        whole = flip(file, rng)
        Knowledge.index(triples)
        assert file.read_bytes() == whole
    assert caplog.text.count("building that cache entry again") == len(files) == 9


def test_damaged_features_are_prepared_again(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path))
    config = load_config("configs/shgn_roc.py:tiny", {"data.train_limit": 4, "data.eval_limit": 1})
    dataset, rng = TASK.prepare(config).dataset, random.Random(0)
    folder = dataset.file("features.npy").parent
    table, first = np.load(folder / "features.npy"), dataset.split("train")[0]
    for pattern in "features.npy", "*train.array_record*":
        flip(next(folder.rglob(pattern)), rng)
        np.testing.assert_equal(TASK.prepare(config).dataset.split("train")[0], first)
        np.testing.assert_array_equal(np.load(folder / "features.npy"), table)
    assert caplog.text.count("building that cache entry again") == 2
