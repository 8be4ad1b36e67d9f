"""Greedy decoding and nucleus sampling."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.decoding.settings import Decoding, Rules, SpecialTokens, Step
from common.nn.vocabulary import BLOCK


class _State(NamedTuple):
    index: Int[Array, ""]
    tokens: Int[Array, "rows length"]
    ended: Bool[Array, " rows"]
    cache: Any


def sample(
    step: Step,
    cache: Any,
    keys: PRNGKeyArray,
    rules: Rules,
    decoding: Decoding,
    special: SpecialTokens,
) -> Int[Array, "rows length"]:
    def unfinished(state: _State) -> Bool[Array, ""]:
        return (state.index + 1 < state.tokens.shape[1]) & ~state.ended.all()

    def extend(state: _State) -> _State:
        index, tokens, ended, cache = state
        logits, cache = step(tokens[:, index], index, cache)
        logits = rules(logits, tokens, index)
        if decoding.do_sample:
            step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, index)
            probabilities = jax.nn.softmax(logits / decoding.temperature)
            chosen = jax.vmap(nucleus, (0, 0, None))(step_keys, probabilities, decoding.top_p)
        else:
            chosen = logits.argmax(-1)
        tokens = tokens.at[:, index + 1].set(jnp.where(ended, special.pad, chosen))
        return _State(index + 1, tokens, ended | (chosen == special.end), cache)

    rows = len(keys)
    start = _State(jnp.int32(0), special.blank(rows, decoding), jnp.zeros(rows, bool), cache)
    return jax.lax.while_loop(unfinished, extend, start).tokens


def nucleus(
    key: PRNGKeyArray, probabilities: Float[Array, " vocabulary"], top_p: float
) -> Int[Array, ""]:
    """Draws from the fewest most likely tokens whose mass reaches `top_p`, without sorting.

    A token is in that nucleus exactly when the likelier tokens sum to less than `top_p`. So draw,
    test, and if need be draw again from those likelier tokens, which hold the whole nucleus.
    """

    def draw(state: tuple[Array, ...]) -> tuple[Array, ...]:
        attempt, floor, _, _ = state
        candidates = jnp.where(probabilities > floor, probabilities, 0)
        token = _categorical(jax.random.fold_in(key, attempt), candidates)
        floor = probabilities[token]
        return attempt + 1, floor, token, jnp.where(probabilities > floor, probabilities, 0).sum()

    start = jnp.int32(0), jnp.float32(0), jnp.int32(0), jnp.float32(jnp.inf)
    return jax.lax.while_loop(lambda state: state[3] >= top_p, draw, start)[2]


def _categorical(key: PRNGKeyArray, weights: Float[Array, " vocabulary"]) -> Int[Array, ""]:
    """Draws a block, then a token in it: a few hundred random numbers instead of 50,000."""
    blocks = weights.reshape(-1, math.gcd(len(weights), BLOCK))
    block_key, token_key = jax.random.split(key)
    block = jax.random.categorical(block_key, jnp.log(blocks.sum(-1)))
    return block * blocks.shape[1] + jax.random.categorical(token_key, jnp.log(blocks[block]))
