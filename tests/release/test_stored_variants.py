"""A released model of each architecture still writes and scores as it did."""

import json
from pathlib import Path

import pytest

import etrica_jax.models.architectures
import shgn_jax.models.architectures
from tests.release.outputs import likelihood, written

EXPECTED = sorted(Path(__file__).parent.glob("v[0-9]*/variants/*.json"))


@pytest.mark.parametrize("file", EXPECTED, ids=lambda file: f"{file.parts[-3]}-{file.stem}")
def test_a_variant_writes_and_scores_as_it_did(file):
    kind, model, expected = (
        file.stem.split("-")[0],
        file.with_suffix(""),
        json.loads(file.read_text()),
    )
    assert written(kind, model) == expected["written"] != ""
    assert likelihood(kind, model) == pytest.approx(expected["likelihood"], rel=1e-5)


@pytest.mark.parametrize(("kind", "package"), [("etrica", etrica_jax), ("shgn", shgn_jax)])
def test_every_architecture_has_a_stored_model(kind, package):
    others = package.models.architectures.ARCHITECTURES.keys() - {kind}
    assert {f"{kind}-{name}" for name in others} <= {file.stem for file in EXPECTED}
