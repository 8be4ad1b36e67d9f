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
            probabilities = jax.nn.softmax(logits / decoding.temperature)
            chosen = jax.vmap(nucleus, (0, 0, None))(step_keys, probabilities, decoding.top_p)
        else:
            chosen = logits.argmax(-1)
        live = self.live.at[:, 0, index + 1].set(jnp.where(self.done, special.pad, chosen))
        return Sampling(live, self.done | (chosen == special.end))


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

    start: tuple[Array, ...] = jnp.int32(0), jnp.float32(0), jnp.int32(0), jnp.float32(jnp.inf)
    return jax.lax.while_loop(lambda state: state[3] >= top_p, draw, start)[2]


def _categorical(key: PRNGKeyArray, weights: Float[Array, " vocabulary"]) -> Int[Array, ""]:
    """Draws a block, then a token in it: a few hundred random numbers instead of 50,000."""
    blocks = weights.reshape(-1, math.gcd(len(weights), BLOCK))
    block_key, token_key = jax.random.split(key)
    block = jax.random.categorical(block_key, jnp.log(blocks.sum(-1)))
    return block * blocks.shape[1] + jax.random.categorical(token_key, jnp.log(blocks[block]))
