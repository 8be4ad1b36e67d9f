"""Greedy decoding and nucleus sampling."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.decoding.settings import Decoding, Rules, Scores, SpecialTokens
from common.nn.vocabulary import BLOCK


class Sampling(NamedTuple):
    """A search with one beam."""

    live: Int[Array, "stories 1 length"]
    done: Bool[Array, " stories"]

    @classmethod
    def start(cls, blank: Int[Array, "stories length"], decoding: Decoding) -> "Sampling":
        return cls(blank[:, None], jnp.zeros(len(blank), bool))

    @property
    def parents(self) -> Int[Array, "stories 1"]:
        return jnp.zeros(self.live.shape[:2], jnp.int32)

    @property
    def best(self) -> Int[Array, "stories length"]:
        return self.live[:, 0]

    def extend(
        self,
        logits: Scores,
        rules: Rules,
        index: Int[Array, ""],
        keys: PRNGKeyArray,
        decoding: Decoding,
        special: SpecialTokens,
    ) -> "Sampling":
        logits = rules(logits)[:, 0]
        if decoding.do_sample:
            step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, index)
            weights = jnp.exp((logits - logits.max(-1, keepdims=True)) / decoding.temperature)
            chosen = jax.vmap(nucleus, (0, 0, None))(step_keys, weights, decoding.top_p)
        else:
            chosen = logits.argmax(-1)
        live = self.live.at[:, 0, index + 1].set(jnp.where(self.done, special.pad, chosen))
        return Sampling(live, self.done | (chosen == special.end))


def nucleus(
    key: PRNGKeyArray, weights: Float[Array, " vocabulary"], top_p: float
) -> Int[Array, ""]:
    """Draws from the fewest heaviest tokens whose share reaches `top_p`, without sorting.

    A token is in that nucleus exactly when the heavier tokens' share is less than `top_p`. So draw,
    test, and if need be draw again from those heavier tokens, which hold the whole nucleus.
    Drawing a block and then a token in it takes a few hundred random numbers instead of 50,000.
    """
    blocks = weights.reshape(-1, math.gcd(len(weights), BLOCK))
    whole = blocks.sum(-1)

    def above(floor: Array, weights: Array) -> Array:
        return jnp.where(weights > floor, weights, 0)

    def draw(state: tuple[Array, ...]) -> tuple[Array, ...]:
        attempt, _, floor, masses = state
        block_key, place_key = jax.random.split(jax.random.fold_in(key, attempt))
        block = jax.random.categorical(block_key, jnp.log(masses))
        place = jax.random.categorical(place_key, jnp.log(above(floor, blocks[block])))
        floor = blocks[block, place]
        return attempt + 1, block * blocks.shape[1] + place, floor, above(floor, blocks).sum(-1)

    def is_outside(state: tuple[Array, ...]) -> Bool[Array, ""]:
        return (state[0] == 0) | (state[3].sum() >= top_p * whole.sum())

    start: tuple[Array, ...] = jnp.int32(0), jnp.int32(0), jnp.float32(0), whole
    return jax.lax.while_loop(is_outside, draw, start)[1]
