"""Vaswani's transformer in PyTorch, for one story at a time, and stories to compare ours on."""

import math

import jax
import numpy as np
import torch
import torch.nn.functional as F

from common.commands.contract import random_params
from common.data.examples import Split
from common.data.features import Collator, vectors_read_by
from common.text.forms import TextForm
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from shgn_jax.data.codec import EndingCodec

STORIES = [
    ("Tom lost his dog.", "He looked.", "He heard a bark.", "He ran out.", "It was his dog."),
    ("Tom heard a dog.", "He ran.", "He lost it."),
    ("It ran.", "He ran out.", "Tom looked.", "It was lost.", "He heard it.", "It was a dog."),
]
TOKENIZER = Tokenizer.of_words(
    [TextForm("lower").to_corpus(" ".join(story)) for story in STORIES], None, 1
)
CODEC = EndingCodec(TOKENIZER, TextForm("lower"), 64)
SIZES = dict(dropout=0.0, width=12, layers=1, heads=2, head_width=4, mlp_width=10)
PLACES = np.array([[0, 1], [2, -1]])


def packed(model, places=PLACES):
    """Returns a batch of the stories, with padding in every row."""
    examples = CODEC.encode([Story(x, "") for x in STORIES], vectors_read_by(model)).examples
    collator, split = Collator(model, CODEC.special), Split.of(examples)
    return collator.collate(split, places, dict.fromkeys(collator.lengths(split.lengths), 40))


def both_params(model):
    params = random_params(model, scale=0.4)
    return params, jax.tree.map(lambda x: torch.tensor(x, dtype=torch.float64), params)


def of_story(values, segments, story):
    (row,), (slot,) = np.nonzero(story == PLACES)
    return np.asarray(values)[row][segments[row] == slot + 1]


def ids_of(text):
    return TOKENIZER.encode(CODEC.form.to_corpus(text))


def linear(p, x):
    return x @ p["kernel"] + p.get("bias", 0)


def logits(p, x):
    return (x @ p["embedding"].T + p["bias"])[:, : len(TOKENIZER)]


def sinusoids(length, width):
    waves = [
        [(math.cos if i % 2 else math.sin)(t / 10000 ** (i // 2 * 2 / width)) for i in range(width)]
        for t in range(length)
    ]
    return torch.tensor(waves, dtype=torch.float64)


def causal(length):
    return torch.ones(length, length, dtype=torch.bool).tril()


def attention(p, x, source, mask=None):
    heads = [
        linear(p[name], y).unflatten(1, (SIZES["heads"], SIZES["head_width"])).transpose(0, 1)
        for name, y in (("query", x), ("key", source), ("value", source))
    ]
    mixed = F.scaled_dot_product_attention(*heads, attn_mask=mask)
    return linear(p["output"], mixed.transpose(0, 1).flatten(1))


def stack(params, x, mask=None, memory=None):
    def norm(p, x):
        return F.layer_norm(x, x.shape[1:], p["scale"], p["bias"])

    for p in params.values():
        x = norm(p["self_norm"], x + attention(p["self_attention"], x, x, mask))
        if memory is not None:
            x = norm(p["cross_norm"], x + attention(p["cross_attention"], x, memory))
        x = norm(p["mlp_norm"], x + linear(p["mlp_out"], linear(p["mlp_in"], x).relu()))
    return x
