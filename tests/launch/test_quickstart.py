import json

import pytest

import etrica_jax
import shgn_jax
from common.base.config import load_config
from common.data import roc
from examples import quickstart


@pytest.fixture
def offered(server, write, monkeypatch, tmp_path):
    """Points the download at loopback, and returns a function that puts the corpus there."""
    monkeypatch.setattr(roc, "URL", server)
    monkeypatch.setattr(roc, "GIT_BLOBS", {"train.post": roc.git_blob_hash(b"Ann ran.")})
    monkeypatch.chdir(tmp_path)
    return lambda: write("served/train.post", "Ann ran.")


def test_it_takes_the_corpus_where_it_downloads_and_else_says_so(offered, tmp_path, caplog):
    assert quickstart.stories(tmp_path)["data.path"] == "@sample"
    assert "could not be downloaded" in caplog.text
    offered()
    assert quickstart.stories(tmp_path)["data.path"] is None


def test_a_run_that_began_on_the_sample_stays_with_it(offered, write, tmp_path):
    offered()
    write("config.json", json.dumps({"data": {"path": "@sample"}}))
    assert quickstart.stories(tmp_path)["data.path"] == "@sample"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "labels"),
    [
        ("etrica", ["Given:", "Events:", "Written:"] * 2 + ["Given:", "Planned:", "Written:"] * 2),
        ("shgn", ["Given:", "Written:"] * 4),
    ],
)
def test_it_trains_and_writes(task, labels, offered, monkeypatch, capsys):
    def tiny(spec, overrides):
        return load_config(spec.replace("demo", "tiny"), overrides | {"train.epochs": 0.2})

    monkeypatch.setattr({"etrica": etrica_jax, "shgn": shgn_jax}[task], "load_config", tiny)
    quickstart.main([task])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines() if line] == labels
