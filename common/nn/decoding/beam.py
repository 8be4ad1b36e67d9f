"""Beam search, with the scoring and stopping rule that `transformers` has by default."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.decoding.settings import Rules, Scores, Search, SpecialTokens
from common.nn.vocabulary import BLOCK


class BeamSearch(NamedTuple):
    """The state of a beam search. Beams are in order, best first; an empty place scores -inf."""

    live: Int[Array, "stories beams length"]
    live_scores: Float[Array, "stories beams"]
    parents: Int[Array, "stories beams"]
    finished: Int[Array, "stories beams length"]
    finished_scores: Float[Array, "stories beams"]
    done: Bool[Array, " stories"]

    @classmethod
    def start(cls, blank: Int[Array, "stories length"], search: Search) -> "BeamSearch":
        tokens = blank[:, None].repeat(search.num_beams, axis=1)
        empty = jnp.full(tokens.shape[:2], -jnp.inf, jnp.float32)
        parents, done = jnp.zeros(empty.shape, jnp.int32), jnp.zeros(len(blank), bool)
        return cls(tokens, empty.at[:, 0].set(0), parents, tokens, empty, done)

    @property
    def results(self) -> Int[Array, "stories beams length"]:
        return self.finished

    def extend(
        self,
        logits: Scores,
        rules: Rules,
        index: Int[Array, ""],
        keys: PRNGKeyArray,
        search: Search,
        special: SpecialTokens,
    ) -> "BeamSearch":
        """Returns the state after one more token, given the logits that follow `index`."""
        stories, beams, _ = self.live.shape
        totals = self.live_scores[..., None] + rules(jax.nn.log_softmax(logits))
        # Twice as many candidates as beams, since each beam may end.
        scores, places = top_k(totals.reshape(stories, -1), 2 * beams)
        parents, chosen = jnp.divmod(places, logits.shape[-1])
        tokens = _pick(self.live, parents).at[..., index + 1].set(chosen)
        ends = (chosen == special.end) | (index + 1 == special.last_index(search))
        live_scores, going_on = jax.lax.top_k(jnp.where(ends, -jnp.inf, scores), beams)

        length = index + 1.0
        if search.given is not None:  # As a prompt of the decoder, which `transformers` leaves out.
            length = jnp.maximum(index + 2.0 - special.first_index(search), 1)
        penalty = length**search.length_penalty
        admitted = ends & (jnp.arange(2 * beams) < beams) & ~self.done[:, None]
        scores = jnp.hstack([self.finished_scores, jnp.where(admitted, scores / penalty, -jnp.inf)])
        finished_scores, kept = jax.lax.top_k(scores, beams)
        return BeamSearch(
            live=_pick(tokens, going_on),
            live_scores=live_scores,
            parents=_pick(parents, going_on),
            finished=_pick(jnp.hstack([self.finished, tokens]), kept),
            finished_scores=finished_scores,
            done=self.done | (live_scores[:, 0] / penalty <= finished_scores[:, -1]),
        )


def _pick(values: Array, places: Int[Array, "stories picks"]) -> Array:
    return values[jnp.arange(len(values))[:, None], places]


def top_k(
    scores: Float[Array, "stories candidates"], k: int
) -> tuple[Float[Array, "stories k"], Int[Array, "stories k"]]:
    """Returns the best `k` and their places, which lie in the `k` blocks with highest maxima."""
    width = math.gcd(scores.shape[1], BLOCK)
    blocks = scores.reshape(len(scores), -1, width)
    best_blocks = jax.lax.top_k(blocks.max(-1), min(k, blocks.shape[1]))[1]
    top, places = jax.lax.top_k(_pick(blocks, best_blocks).reshape(len(scores), -1), k)
    return top, _pick(best_blocks, places // width) * width + places % width
