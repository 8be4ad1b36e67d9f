"""Preparing gives the same examples however its work is split, and does none of it twice."""

import os
import subprocess
import sys

import joblib
import numpy as np
import pytest

import shgn_jax.evaluate
from common.base.config import load_config
from common.bundled import resolve
from common.data import sentence_encoder
from common.data.sentence_encoder import SentenceEncoder
from common.text import parser
from common.text.readers import read_stories
from common.weights.checkpoint import Checkpoint
from tests.support import TASKS

STORIES = [story.sentences for story in read_stories(resolve("@sample/train.tsv"))]


def prepare(name, variants="tiny", **data):
    settings = {f"data.{key}": value for key, value in data.items()}
    return TASKS[name].prepare(load_config(f"configs/{name}.py:{variants}", settings)).dataset


def contents(dataset):
    splits = (dataset.split(name) for name in ("train", "val"))
    examples = [
        {k: v.tolist() for k, v in own[n].items()} for own in splits for n in range(len(own))
    ]
    files = [x for own in dataset.folders for x in (*own.glob("*.json"), *own.glob("*.npy"))]
    return examples, {(file.parents[1].name, file.name): file.read_bytes() for file in files}


@pytest.fixture
def computed(tmp_path, monkeypatch):
    """The sentences that are parsed and the texts that are embedded, from an empty cache on."""
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "cache"))
    parsed, embedded = [], []
    parse, embed = parser._parse, SentenceEncoder._compute
    monkeypatch.setattr(parser, "_parse", lambda x, texts: parsed.extend(texts) or parse(x, texts))
    monkeypatch.setattr(
        SentenceEncoder, "_compute", lambda x, texts: embedded.extend(texts) or embed(x, texts)
    )
    return parsed, embedded


@pytest.mark.parametrize(("name", "variant"), [("roc", "hint"), ("shgn_roc", "no_global")])
def test_more_stories_and_other_variants_add_only_what_is_new(
    name, variant, computed, tmp_path, monkeypatch
):
    prepare(name, train_limit=100)
    first = list(map(len, computed))
    grown = contents(prepare(name))
    second = list(map(len, computed))
    assert all(0 < before < after for before, after in zip(first, second, strict=True))
    prepare(name, f"tiny,{variant}")
    assert [len(set(texts)) for texts in computed] == list(map(len, computed)) == second
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "empty"))
    assert contents(prepare(name)) == grown


def test_evaluate_shares_with_prepare(shgn_run, computed):
    prepare("shgn_roc")
    before = list(map(len, computed))
    shgn_jax.evaluate.evaluate(shgn_run, "train", limit=80, max_new_tokens=2)
    assert list(map(len, computed)) == before


def test_other_weights_have_other_vectors(computed):
    encoder = SentenceEncoder.from_checkpoint(Checkpoint.find("@tiny-bert"))
    texts = [sentence for story in STORIES for sentence in story]
    vocabulary = {name: -x for name, x in encoder.params["vocabulary"].items()}
    params = {**encoder.params, "vocabulary": vocabulary}
    other = SentenceEncoder(encoder.model, params, encoder.tokenizer)
    assert not np.allclose(encoder.embed(texts), other.embed(texts))


def test_an_accelerator_embeds_the_same_in_few_shapes(tmp_path, monkeypatch):
    expected, shapes, embed = prepare("roc").split("val"), set(), sentence_encoder._embed
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path))
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr(
        sentence_encoder, "_embed", lambda *x: shapes.add(x[-1].ids.shape) or embed(*x)
    )
    found = prepare("roc").split("val")
    assert {(512, 16), (256, 32)} <= shapes <= {(512, 16), (256, 32), (64, 128)}
    for n in range(len(found)):
        np.testing.assert_allclose(found[n]["similarities"], expected[n]["similarities"], atol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize("name", TASKS)
def test_workers_give_what_one_process_gives_without_jax(name, tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "one"))
    expected = contents(prepare(name))
    monkeypatch.setenv("STORYGEN_CACHE", str(tmp_path / "several"))
    monkeypatch.setattr("common.base.workers._START_SECONDS", 0)
    monkeypatch.setattr("common.base.workers._TASK_SECONDS", 0.005)
    monkeypatch.setattr(parser, "_SHARD", 37)
    assert contents(prepare(name)) == expected
    imported = parser.in_workers(lambda _: set(sys.modules) & {"spacy", "jax"}, range(8), 1)
    assert set().union(*imported) == {"spacy"}


# Parses a shard only once the other process has begun one too.
HOST = """
import os, sys, time
from pathlib import Path
from common.base.config import load_config
from common.text import parser
from etrica_jax.prepare import prepare

def parse(tagged, sentences, parse=parser._parse):
    Path(sys.argv[1], f"host-{os.getpid()}").touch()
    while len(list(Path(sys.argv[1]).glob("host-*"))) < 2:
        time.sleep(0.05)
    print(*sentences, sep="\\n")
    return parse(tagged, sentences)

parser._parse, parser._SHARD = parse, 300
prepare(load_config("configs/roc.py:tiny"))
"""


@pytest.mark.slow
def test_two_hosts_with_one_cache_split_the_parsing(tmp_path):
    environment = {**os.environ, "STORYGEN_CACHE": str(tmp_path), "LOKY_MAX_CPU_COUNT": "1"}
    command = [sys.executable, "-c", HOST, tmp_path]
    hosts = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    try:
        first, second = (set(host.communicate(timeout=300)[0].splitlines()) for host in hosts)
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0]
    assert first and second and not first & second
    parts = [folder.parent.name for folder in tmp_path.glob("etrica/*/[!.]*")]
    assert sorted(parts) == ["similarities", "tokens"]
