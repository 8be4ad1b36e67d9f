import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from common.nn.vocabulary import Vocabulary
from tests.support import assert_trees_close


def test_the_written_out_gradient_is_the_automatic_one():
    rng, vocabulary = np.random.default_rng(0), Vocabulary(40, 8)
    params = {"embedding": rng.normal(size=(128, 8)), "bias": rng.normal(size=128)}
    states, weights = rng.normal(size=(2, 2, 5, 8))
    labels = rng.integers(40, size=(2, 5))

    def ours(params, states):
        losses = vocabulary.apply({"params": params}, states, labels, method="losses")
        return (losses * weights[..., 0]).sum()

    def automatic(params, states):
        logits = states @ params["embedding"][:40].T + params["bias"][:40]
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
        return (losses * weights[..., 0]).sum()

    found, expected = (jax.jit(jax.value_and_grad(f, (0, 1))) for f in (ours, automatic))
    assert_trees_close(found(params, states), expected(params, states))


@pytest.mark.parametrize(("words", "width", "tokens"), [(40, 8, 5), (2000, 128, 256)])
def test_the_gradient_in_bfloat16_follows_float32(words, width, tokens):
    """XLA picks its CPU kernels by size, and has none for some bfloat16 forms."""
    rng, vocabulary = np.random.default_rng(0), Vocabulary(words, width)
    states, labels = rng.normal(size=(tokens, width)), rng.integers(words, size=tokens)
    params = vocabulary.init(jax.random.key(0), jnp.asarray(states), labels, method="losses")

    @jax.jit
    @jax.grad
    def gradient(params, states):
        return vocabulary.apply(params, states, labels, method="losses").mean()

    full, half = (gradient(params, jnp.asarray(states, x)) for x in (jnp.float32, jnp.bfloat16))
    for expected, found in zip(jax.tree.leaves(full), jax.tree.leaves(half), strict=True):
        assert 0 < np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)
