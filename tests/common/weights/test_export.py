"""Reading and checking an exported model's weights."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from etils import epath

import etrica_jax
from common.base.errors import UserError
from common.weights.tensor_file import read_tensors

MODEL = Path(__file__).parents[2] / "release/v1/etrica-model"


def test_tensors_are_read_exactly_and_start_where_xla_needs_no_copy(tmp_path):
    rng, file = np.random.default_rng(0), epath.Path(tmp_path / "model.safetensors")
    shapes = [(3,), (), (5, 7), (0, 2), (16,)]
    written = {str(shape): rng.random(shape, np.float32) for shape in shapes}
    written["half"] = np.arange(3, dtype=np.float16)
    safetensors.numpy.save_file(written, file, metadata={"note": "no tensor"})
    read = read_tensors(file)
    assert read.keys() == written.keys()
    for name, tensor in read.items():
        np.testing.assert_array_equal(tensor, written[name], strict=True)
        assert name == "half" or not tensor.size or tensor.ctypes.data % 64 == 0


def test_shapes_are_traced_once_and_again_when_weights_or_settings_change(tmp_path, monkeypatch):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    etrica_jax.load(folder)
    with monkeypatch.context() as patch:
        patch.delattr("common.weights.export.parameter_shapes")
        etrica_jax.load(folder)

    settings, weights = folder / "model.json", folder / "model.safetensors"
    tensors = safetensors.numpy.load_file(weights)
    del tensors["decoder/norm/bias"]
    for file, content in (
        (settings, settings.read_bytes().replace(b'"attention"', b'"none"')),
        (weights, safetensors.numpy.save(tensors)),
    ):
        file.write_bytes(content)
        for _ in range(2):
            with pytest.raises(UserError, match="its tensors do not fit"):
                etrica_jax.load(folder)
        shutil.copy(MODEL / file.name, file)


def test_a_model_loads_where_the_cache_cannot_be_written(write, monkeypatch):
    monkeypatch.setenv("STORYGEN_CACHE", str(write("a-file", "")))
    monkeypatch.setattr("common.inference.writer.use_compilation_cache", lambda: None)
    assert etrica_jax.load(MODEL).params
