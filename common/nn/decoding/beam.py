"""Beam search, with the scoring and stopping rule that `transformers` has by default."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.decoding.settings import Decoding, Rules, SpecialTokens, Step


class _Beams(NamedTuple):
    """Best first. An empty place scores -inf."""

    scores: Float[Array, "stories beams"]
    tokens: Int[Array, "stories beams length"]


class _State(NamedTuple):
    index: Int[Array, ""]
    live: _Beams
    finished: _Beams
    settled: Bool[Array, " stories"]
    cache: Any


def _pick(values: Array, places: Int[Array, "stories picks"]) -> Array:
    return values[jnp.arange(len(values))[:, None], places]


def beam_search(
    step: Step,
    cache: Any,
    keys: PRNGKeyArray,
    rules: Rules,
    decoding: Decoding,
    special: SpecialTokens,
) -> Int[Array, "stories length"]:
    stories, beams, length = len(keys), decoding.num_beams, special.length(decoding)

    def extend(state: _State) -> _State:
        index, live, finished, settled, cache = state
        rows = live.tokens.reshape(-1, length)
        logits, cache = step(rows[:, index], index, cache)
        log_probs = rules(jax.nn.log_softmax(logits), rows, index).reshape(stories, beams, -1)

        # Twice as many candidates as beams, since each beam may end.
        totals = (live.scores[..., None] + log_probs).reshape(stories, -1)
        scores, places = jax.lax.top_k(totals, 2 * beams)
        parents, chosen = jnp.divmod(places, log_probs.shape[-1])
        tokens = _pick(live.tokens, parents).at[..., index + 1].set(chosen)
        ends = (chosen == special.end) | (index + 2 == length)

        live_scores, places = jax.lax.top_k(jnp.where(ends, -jnp.inf, scores), beams)
        live = _Beams(live_scores, _pick(tokens, places))
        parent_rows = (_pick(parents, places) + beams * jnp.arange(stories)[:, None]).ravel()
        cache = jax.tree.map(lambda x: x[parent_rows], cache)

        penalty = (index + 1.0) ** decoding.length_penalty
        admitted = ends & (jnp.arange(2 * beams) < beams) & ~settled[:, None]
        scores = jnp.hstack([finished.scores, jnp.where(admitted, scores / penalty, -jnp.inf)])
        scores, places = jax.lax.top_k(scores, beams)
        finished = _Beams(scores, _pick(jnp.hstack([finished.tokens, tokens]), places))

        settled |= live.scores[:, 0] / penalty <= finished.scores[:, -1]
        return _State(index + 1, live, finished, settled, cache)

    blank = special.blank(stories * beams, decoding).reshape(stories, beams, length)
    empty = _Beams(jnp.full((stories, beams), -jnp.inf, jnp.float32), blank)
    live = empty._replace(scores=empty.scores.at[:, 0].set(0))
    start = _State(jnp.int32(0), live, empty, jnp.zeros(stories, bool), cache)
    end = jax.lax.while_loop(
        lambda state: (state.index + 1 < length) & ~state.settled.all(), extend, start
    )
    return end.finished.tokens[:, 0]
