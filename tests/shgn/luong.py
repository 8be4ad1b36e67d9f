"""The recurrent baselines' parts in PyTorch, for one story at a time and with our parameters."""

import jax
import numpy as np
import torch

from common.commands.contract import random_params
from common.data.examples import Split
from common.data.features import Collator, vectors_read_by
from common.data.rows import look_up
from common.nn.losses import combine
from common.nn.model import LAST_STEP, loss_terms
from common.text.forms import TextForm
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from shgn_jax.data.codec import EndingCodec
from tests.support import assert_trees_close

STORIES = [
    Story(("tom ran", "he fell down", "tom cried"), ""),
    Story(("rain came", "she got very wet"), ""),
    Story(("she ran", "rain fell", "he came", "she cried"), ""),
]
TOKENIZER = Tokenizer.of_words([x for story in STORIES for x in story.sentences], None, 1)
CODEC = EndingCodec(TOKENIZER, TextForm("lower"), 32)
SIZES = {"vocab_size": len(TOKENIZER), "embedding_width": 3, "dropout": 0, "width": 4, "layers": 2}


def batch_of(model, places, stories=STORIES):
    split = Split.of(CODEC.encode(stories, vectors_read_by(model)).examples)
    collator = Collator(model, CODEC.special)
    return collator.collate(
        split, np.array(places), dict.fromkeys(collator.lengths(split.lengths), 14)
    )


def assert_agrees(model, story_losses, stories=STORIES, table=None, scale=0.8):
    """Packed stories get the terms and gradients that `story_losses(params, story)` gives."""
    params = random_params(model, scale=scale)
    batch = look_up(batch_of(model, [[0, 1], [2, -1]], stories), table)
    weights = model.loss_weights(LAST_STEP)

    def loss(params):
        terms = loss_terms(model, params, batch)
        return combine(terms, weights), {name: term.mean for name, term in terms.items()}

    grads, found = jax.jit(jax.grad(loss, has_aux=True))(params)
    theirs = jax.tree.map(lambda x: torch.tensor(x, requires_grad=True), params)
    losses = [story_losses(theirs, story) for story in stories]
    means = {name: torch.cat([own[name] for own in losses]).mean() for name in losses[0]}
    sum(weight * means[name] for name, weight in weights.items()).backward()
    assert_trees_close(found, {name: x.item() for name, x in means.items()})
    assert_trees_close(grads, jax.tree.map(lambda x: x.grad.numpy(), theirs))


def lstm(params, x, start=None):
    """Returns what `torch.nn.LSTM` does."""
    layers, width = len(params) // 3, len(params["hidden_kernel_0"])
    weights = {}
    for n in range(layers):
        weights[f"weight_ih_l{n}"] = params[f"input_kernel_{n}"].T
        weights[f"weight_hh_l{n}"] = params[f"hidden_kernel_{n}"].T
        weights[f"bias_ih_l{n}"] = params[f"bias_{n}"]
        weights[f"bias_hh_l{n}"] = torch.zeros(4 * width)
    return torch.func.functional_call(torch.nn.LSTM(x.shape[1], width, layers), weights, (x, start))


def embed(params, ids):
    return params["words"]["embedding"][ids]


def decode(params, words, state, sources):
    outputs = [torch.zeros(SIZES["width"])]
    for word in words:
        (hidden,), state = lstm(params["lstm"], torch.cat([word, outputs[-1]])[None], state)
        means = [
            torch.softmax(states @ params[f"{name}_keys"] @ hidden, 0) @ states
            for name, states in sources.items()
        ]
        outputs.append(torch.tanh(torch.cat([hidden, *means]) @ params["output"]))
    return torch.stack(outputs[1:])


def logits(params, outputs):
    return (outputs @ params["embedding"].T + params["bias"])[:, : len(TOKENIZER)]


def ending_losses(params, story, state, sources):
    ids = TOKENIZER.enclose(TOKENIZER.encode(story.sentences[-1]))
    outputs = decode(params["decoder"], embed(params, ids[:-1]), state, sources)
    return -logits(params["vocabulary"], outputs).log_softmax(1)[range(len(outputs)), ids[1:]]
