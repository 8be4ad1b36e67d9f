"""MGCN-DP's arcs by hand, and its levels against adjacency matrices in PyTorch."""

import jax
import numpy as np
import pytest
import torch

from common.base.errors import UserError
from common.text.parser import Word
from common.text.story import Story
from shgn_jax.data.arcs import HEADS, WORDS, aligned_heads
from shgn_jax.models.mgcn_dp import MgcnDp, MgcnDpConfig
from tests.shgn import vaswani
from tests.shgn.vaswani import CODEC, SIZES, STORIES, TOKENIZER, ids_of, linear


@pytest.mark.parametrize(
    ("words", "heads", "tokens", "expected"),
    [
        ("He did n't go .", [3, 3, 3, 3, 3], "he didn't go .", [2, 2, 2, 2]),
        ("It 's Tom 's dog", [1, 1, 4, 2, 1], "it's tom's dog", [0, 2, 0]),
        ("Mr. Li ran", [1, 2, 2], "mr . li ran", [2, 0, 3, 3]),
        ("Christopher saw her dog", [1, 1, 3, 1], "[MALE] saw her dog", [1, 1, 3, 1]),
        ('Say " hi " now', [0, 2, 0, 2, 0], "say `` hi '' now", [0, 2, 0, 2, 0]),
    ],
)
def test_arcs_follow_the_tokens_however_the_parser_cut_them(words, heads, tokens, expected):
    parse = [Word(*x, "", "", "", False, False) for x in zip(words.split(), heads, strict=True)]
    assert aligned_heads(parse, tokens.split()) == expected


def test_levels_count_back_from_the_last_sentence():
    _, short, long = CODEC.levels([Story(story, "") for story in STORIES])

    assert [TOKENIZER.spell(short[name]) for name in WORDS] == [
        *("", ""),
        *("tom heard a dog .", "he ran ."),
    ]
    assert short[HEADS[2]].tolist() == [1, 1, 3, 1, 1]
    assert TOKENIZER.spell(long[WORDS[0]]) == "it ran . he ran out ."
    assert long[HEADS[0]].tolist() == [1, 1, 1, 4, 4, 4, 4]


def convolved(p, x, heads):
    def normed(p, x):
        return x @ (p["scale"] * p["kernel"] / p["kernel"].norm(dim=0)) + p["bias"]

    joined, words = torch.eye(len(x), dtype=torch.bool), len(heads)
    joined[range(words), heads.tolist()] = True
    joined[:words, words:] = True
    joined, results = joined | joined.T, []
    for n in range(5):
        h = normed(p[f"sublayer_{n}"], torch.cat([x, *results], 1))
        scores = linear(p[f"query_{n}"], h) @ h.T / h.shape[1] ** 0.5
        weights = scores.masked_fill(~joined, -torch.inf).softmax(1)
        results.append((weights @ h + h / joined.sum(1, keepdim=True)).relu())
    return normed(p["output"], torch.cat(results, 1) + x)


def last_level(p, example):
    summaries = []
    for level in (n for n in range(4) if len(example[WORDS[n]])):
        words = p["words"]["embedding"][example[WORDS[level]].tolist()]
        x = convolved(p[f"levels_{level}"], torch.cat([words, *summaries]), example[HEADS[level]])
        if pool := p.get(f"summaries_{level}"):
            weights = linear(pool["score"], linear(pool["hidden"], x).relu()).softmax(0)
            summaries.append(linear(pool["output"], weights.T @ x))
    return x


def test_packed_graphs_give_what_each_storys_adjacency_matrices_do():
    model = MgcnDp(MgcnDpConfig(len(TOKENIZER), SIZES["width"], **SIZES))
    (params, p), batch = vaswani.both_params(model), vaswani.packed(model)
    target = batch["target"].tokens

    found = jax.jit(model.apply)({"params": params}, batch["inputs"], target)

    for number, story in enumerate(STORIES):
        memory = last_level(p, *CODEC.levels([Story(story, "")]))
        x = p["words"]["embedding"][[TOKENIZER.start, *ids_of(story[-1])]]
        x = x + vaswani.sinusoids(*x.shape)
        states = vaswani.stack(p["decoder"], x, vaswani.causal(len(x)), memory)
        expected = vaswani.logits(p["vocabulary"], linear(p["widening"], states))
        own = vaswani.of_story(found, target.segments, number)[:, : len(TOKENIZER)]
        np.testing.assert_allclose(own, expected, atol=1e-4)


def test_too_narrow_a_model_is_refused():
    with pytest.raises(UserError, match=r"model\.width is 4; it must be at least 5"):
        MgcnDpConfig(len(TOKENIZER), 4, **SIZES | {"width": 4})
