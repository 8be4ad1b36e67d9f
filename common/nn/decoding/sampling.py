"""Greedy decoding, and top-k and nucleus sampling."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.decoding.beam import top_k
from common.nn.decoding.settings import Rules, Scores, Search, SpecialTokens
from common.nn.vocabulary import BLOCK


class Sampling(NamedTuple):
    """Each candidate is a beam that only ever continues itself, so all share one encoding."""

    live: Int[Array, "stories candidates length"]
    ended: Bool[Array, "stories candidates"]

    @classmethod
    def start(cls, blank: Int[Array, "stories length"], search: Search) -> "Sampling":
        live = blank[:, None].repeat(search.candidates, axis=1)
        return cls(live, jnp.zeros(live.shape[:2], bool))

    @property
    def done(self) -> Bool[Array, " stories"]:
        return self.ended.all(axis=1)

    @property
    def parents(self) -> Int[Array, "stories candidates"]:
        return jnp.indices(self.ended.shape)[1]

    @property
    def results(self) -> Int[Array, "stories candidates length"]:
        return self.live

    def extend(
        self,
        logits: Scores,
        rules: Rules,
        index: Int[Array, ""],
        keys: PRNGKeyArray,
        search: Search,
        special: SpecialTokens,
    ) -> "Sampling":
        """Returns the state after one more token, given the logits that follow `index`."""

        def draw(key: PRNGKeyArray, candidate: Array, logits: Array) -> Int[Array, ""]:
            key = jax.random.fold_in(jax.random.fold_in(key, index), candidate)
            weights = jnp.exp((logits - logits.max()) * search.inverse_temperature)
            return nucleus(key, weights, search.top_p, search.strict_top_p)

        if search.do_sample:
            candidates, allowed = self.parents, _likeliest(rules(logits), search.top_k)
            chosen = jax.vmap(jax.vmap(draw, (None, 0, 0)))(keys, candidates, allowed)
        else:
            chosen = rules(logits).argmax(-1)
        live = self.live.at[..., index + 1].set(jnp.where(self.ended, special.pad, chosen))
        return Sampling(live, self.ended | (chosen == special.end))


def _likeliest(logits: Scores, k: int) -> Scores:
    """Keeps the best `k` and any that tie with the last of them, or all if `k` is 0."""
    if not 0 < k < logits.shape[-1]:
        return logits
    least = top_k(logits.reshape(-1, logits.shape[-1]), k)[0][:, -1]
    return jnp.where(logits < least.reshape(*logits.shape[:-1], 1), -jnp.inf, logits)


def nucleus(
    key: PRNGKeyArray,
    weights: Float[Array, " vocabulary"],
    top_p: Float[Array, ""],
    strict: bool = False,
) -> Int[Array, ""]:
    """Draws from the fewest heaviest tokens whose share reaches `top_p`, without sorting.

    A token is in that nucleus exactly when the heavier tokens' share is less than `top_p`. So draw,
    test, and if need be draw again from those heavier tokens, which hold the whole nucleus.
    Drawing a block and then a token in it takes a few hundred random numbers instead of 50,000.
    A `strict` nucleus lacks the token that crosses `top_p`, unless that is the heaviest.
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
        attempt, _, own, masses = state
        heavier, most = masses.sum(), top_p * whole.sum()
        is_beyond = (heavier > 0) & (heavier + own > most) if strict else heavier >= most
        return (attempt == 0) | is_beyond

    start: tuple[Array, ...] = jnp.int32(0), jnp.int32(0), jnp.float32(0), whole
    return jax.lax.while_loop(is_outside, draw, start)[1]
