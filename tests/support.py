"""Small models and comparisons that several test files use."""

import json

import jax
import numpy as np
from flax.traverse_util import flatten_dict

import etrica_jax.task
import shgn_jax.task
from common.commands.contract import random_params as random_params
from common.data.batches import Batches
from common.data.examples import Ragged, Split
from common.data.packing import Grid
from common.data.rows import Stream
from common.nn.model import LAST_STEP, loss_terms
from common.training.step import gradients
from shgn_jax.models.architectures import ARCHITECTURES

TASKS = {"roc": etrica_jax.task.TASK, "shgn_roc": shgn_jax.task.TASK}
BASELINES = [name for name in ARCHITECTURES if name != "shgn"]


def padded(sequences, vocab_size, width=None):
    """One sequence a row."""
    width = width or max(map(len, sequences))
    ids = Ragged.of([np.array(ids) for ids in sequences])
    return Stream(ids.lengths[:, None], width).tokens(ids.values, vocab_size)


def for_torch(tokens, pad):
    import torch

    mask = tokens.segments > 0
    ids = np.where(mask, tokens.ids, pad)
    return {"input_ids": torch.tensor(ids).long(), "attention_mask": torch.tensor(mask).long()}


def scramble(torch_model, scale=0.2):
    import torch

    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in torch_model.parameters():
            parameter.add_(scale * torch.randn_like(parameter))
    return torch_model.eval()


def batch_of(collator, examples, rows, slots, spare=0):
    batches = Batches.one_pass(Split.of(examples), collator, Grid(rows, slots))
    batches.shapes += spare
    return batches[0].batch


def terms_of(model, params, batch):
    return jax.jit(loss_terms, static_argnums=0)(model, params, batch)


def gradient_of(model, params, batch, accumulation=1):
    key = jax.random.key(0)
    compute = jax.jit(lambda p, b: gradients(model, p, b, LAST_STEP, key, accumulation))
    return jax.device_get(compute(params, batch))


def assert_trees_close(actual, expected, rtol=1e-4, atol=1e-5):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for (path, a), b in zip(
        jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True
    ):
        np.testing.assert_allclose(a, b, rtol, atol, err_msg=jax.tree_util.keystr(path))


def without_gradient(grads):
    """Rounding alone leaves about 1e-9 where the true gradient is zero."""
    return [path for path, g in flatten_dict(grads, sep="/").items() if not np.abs(g).max() > 1e-7]


def journal(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]
