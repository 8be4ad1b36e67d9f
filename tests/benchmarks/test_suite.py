"""The benchmark's plumbing, on small models. Nothing here asserts a speed."""

import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.__main__ import summary
from benchmarks.suite import RATIOS, default_rows, measure
from benchmarks.work import Work, positions
from common.training.stopwatch import PARTS

SMALL = {
    "bart": dict(
        **dict(vocab_size=1004, d_model=32, max_position_embeddings=256),
        **dict(encoder_layers=1, encoder_attention_heads=2, encoder_ffn_dim=16),
        **dict(decoder_layers=1, decoder_attention_heads=2, decoder_ffn_dim=16),
        normalize_before=False,
        init_std=0.3,  # So that every part shows in the loss.
    ),
    "bert": dict(
        **dict(vocab_size=200, hidden_size=32, num_hidden_layers=1, num_attention_heads=2),
        **dict(intermediate_size=16, initializer_range=0.3),
        **dict(max_position_embeddings=64, hidden_act="gelu", layer_norm_eps=1e-12),
    ),
}
SMALL["minilm"] = SMALL["bert"] | dict(vocab_size=1000)


def test_the_flops_are_six_for_each_weight_and_position(tmp_path):
    # bart-base, by hand: a decoder layer has 6 square matrices and an MLP on the target's side.
    decoder, encoder = 6 * (6 * 768**2 + 2 * 768 * 3072), 6 * (4 * 768**2 + 2 * 768 * 3072)
    work = Work(tmp_path)
    assert work.flops("etrica", {"target": 1}) == 6 * (decoder + 768 * 50269)
    assert work.flops("etrica", {"context": 1}) == 6 * (encoder + (12 + 2) * 768**2)


def test_the_stories_have_the_histograms_mean_lengths(tmp_path):
    found = positions("etrica", Work(tmp_path).stories("etrica", 500))
    assert found == pytest.approx({"target": 26400, "context": 7150, "events": 7500}, rel=0.03)


def test_the_contests_need_none_of_the_data_libraries():
    absent = "grain spacy nltk names tensorflow_datasets tensorboardX rouge_score vaderSentiment"
    absent += " xopen charset_normalizer pyarrow"
    script = f"import sys; sys.modules |= dict.fromkeys({absent.split()}); "
    script += "import benchmarks.__main__, benchmarks.ours"
    subprocess.run([sys.executable, "-E", "-c", script], check=True)


@pytest.mark.slow
def test_every_peer_gives_our_loss_and_the_forced_lengths(tmp_path, monkeypatch):
    """A contest fails if a loss or a length differs. A thread saves importing everything anew."""
    thread = ThreadPoolExecutor(1)
    monkeypatch.setattr("benchmarks.turns._fresh_process", lambda: contextlib.nullcontext(thread))
    monkeypatch.setattr("benchmarks.loader._PAPERS_STORIES", {"etrica": 4096, "shgn": 4096})
    monkeypatch.setattr("benchmarks.loader._DISTINCT_STORIES", 50)
    monkeypatch.setattr("benchmarks.loader._STORIES_PER_TURN", 4096)
    work = Work(tmp_path, sizes=SMALL, batch_size=8, pool=3, texts=6)
    results = measure(work, default_rows(work), turns=1)
    assert results["failures"] == {}
    assert results["ratios"].keys() == {name for name in RATIOS if "compiled" not in name}
    for contest in ("etrica_train", "shgn_train"):
        found = results["contests"][contest]
        assert found["ours"]["loss"] == pytest.approx(found["torch"]["loss"], rel=1e-5)
    lines = list(summary(json.loads(json.dumps({**results, "machine": {}, "minutes": 1}))))
    assert lines[0].startswith("etrica_train_vs_torch ") and lines[0].endswith(" in PyTorch")
    for model in ("etrica", "shgn"):
        assert results["loader"][model].keys() == {"64", "512", "4096"}
    assert results["whole_run"].keys() == {*PARTS, "importing", "whole"}
    assert min(results["whole_run"].values()) >= 0


def test_onednns_linear_layer_has_pytorchs_results_and_gradients():
    import torch

    from benchmarks.peers.products import using

    if not torch.backends.mkldnn.is_available():
        pytest.skip("needs a PyTorch with oneDNN")
    torch.manual_seed(0)
    layer, x, found = torch.nn.Linear(8, 6), torch.randn(2, 5, 8, requires_grad=True), {}
    for name in ("default", "onednn"):
        with using(name):
            y = layer(x)
        found[name] = y, *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()])
    assert "OneDnn" in found["onednn"][0].grad_fn.name()
    torch.testing.assert_close(found["onednn"], found["default"])
