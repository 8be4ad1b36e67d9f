"""The layers whose gradients are written out, against Flax's and JAX's own."""

import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from common.nn.attention import KeyValues, _attend
from common.nn.layers import Dense, LayerNorm, kept
from common.nn.vocabulary import Vocabulary
from tests.support import assert_trees_close


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def with_gradients(function, *arguments):
    @jax.jit
    def both(*arguments):
        result, pull_back = jax.vjp(function, *arguments)
        return result, pull_back(jnp.asarray(normal(*result.shape, seed=9), result.dtype))

    return both(*arguments)


LAYERS = [
    (lambda dtype: Dense(8, dtype=dtype), nn.Dense(8), {"kernel": normal(8, 8)}),
    (lambda dtype: LayerNorm(1e-5, dtype), nn.LayerNorm(1e-5), {"scale": normal(8, seed=1)}),
]


@pytest.mark.parametrize(("ours", "flaxs", "params"), LAYERS, ids=["dense", "norm"])
def test_a_layer_is_flaxs(ours, flaxs, params):
    arguments = {"params": {**params, "bias": normal(8)}}, normal(2, 5, 8)
    expected = with_gradients(flaxs.apply, *arguments)
    assert_trees_close(with_gradients(ours(jnp.float32).apply, *arguments), expected)
    half = with_gradients(ours(jnp.bfloat16).apply, *arguments)
    for found, full in zip(jax.tree.leaves(half), jax.tree.leaves(expected), strict=True):
        assert 0 < np.linalg.norm(np.float32(found) - full) < 0.01 * np.linalg.norm(full)


@pytest.mark.parametrize("key", [None, 0], ids=["plain", "dropout"])
def test_attention_is_a_softmax_with_dropout(key):
    mask, key = normal(2, 5, 7) > 0, None if key is None else jax.random.key(key)
    mask[0, 0] = False  # A query with nothing to attend to.

    def plain(queries, source):
        weights = jax.nn.softmax(jnp.where(mask[:, None], queries @ source.keys, -1e30))
        return kept(0.3, key, weights) / (1 if key is None else 0.7) @ source.values

    arguments = normal(2, 3, 5, 4), KeyValues(normal(2, 3, 4, 7), normal(2, 3, 7, 4))
    found = with_gradients(lambda *x: _attend(0.3, *x, mask, key), *arguments)
    assert_trees_close(found, with_gradients(plain, *arguments))


def test_a_label_that_is_certain_or_impossible_gives_its_exact_loss():
    embedding = np.zeros((128, 1), np.float32)
    embedding[:2, 0] = 200, -200
    params = {"params": {"embedding": embedding, "bias": np.zeros(128, np.float32)}}

    def losses(states):
        return Vocabulary(3, 1).apply(params, states, np.arange(3), method="losses")

    found, (gradient,) = with_gradients(losses, np.ones((3, 1), np.float32))
    assert found.tolist() == [0, 400, 200] and np.isfinite(gradient).all()


@pytest.mark.parametrize(("platform", "result"), [("cpu", "f32"), ("cuda", "bf16")])
def test_only_a_cpu_gets_the_products_that_its_bfloat16_instructions_take(platform, result):
    def loss(kernel, x):
        outputs = Dense(6, False, jnp.bfloat16).apply({"params": {"kernel": kernel}}, x)
        return jnp.square(outputs).sum()

    exported = jax.export.export(jax.jit(jax.grad(loss, (0, 1))), platforms=[platform])
    text = exported(normal(8, 6), normal(2, 5, 8)).mlir_module()
    products = re.findall(r"dot_general.*contracting_dims = \[(\d)\].*xbf16>\) -> .*x(\w+)>", text)
    assert products == [("1", result)] * 3
    assert ("optimization_barrier" in text) == (platform == "cpu")
