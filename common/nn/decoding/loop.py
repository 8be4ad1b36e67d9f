"""The loop that every search runs in, which drops stories from the batch as they finish."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.decoding.beam import BeamSearch
from common.nn.decoding.constraints import constrain
from common.nn.decoding.sampling import Sampling
from common.nn.decoding.settings import Decoding, SpecialTokens

PerBeam = Int[Array, "stories beams"]
Step = Callable[
    [PerBeam, PerBeam, Int[Array, ""], Any], tuple[Float[Array, "stories beams vocabulary"], Any]
]
"""(the tokens at an index, the beam that each continues, the index, cache) -> (logits, cache)."""

# A step with fewer rows is bound by reading the weights, and not worth compiling another loop.
_FEWEST_ROWS = 32


class _Stories(NamedTuple):
    """Every array's first axis is the story."""

    search: Sampling | BeamSearch
    cache: Any
    keys: PRNGKeyArray
    sentences: Int[Array, " stories"] | None
    places: Int[Array, " stories"]


class _State(NamedTuple):
    position: Int[Array, ""]
    stories: _Stories


def decode(
    step: Step,
    cache: Any,
    keys: PRNGKeyArray,
    decoding: Decoding,
    special: SpecialTokens,
    sentences: Int[Array, " stories"] | None = None,
) -> Int[Array, "stories max_new_tokens"]:
    """The tokens after the prefix for each of `keys`, padded after the end token.

    The first axis of each array in `cache` is the story. `sentences` holds each to that many.
    """

    def extend(state: _State) -> _State:
        index, (search, cache, keys, sentences, places) = state
        logits, cache = step(search.live[..., index], search.parents, index, cache)
        rules = functools.partial(constrain, decoding, special, search.live, index, sentences)
        search = search.extend(logits, rules, index, keys, decoding, special)
        return _State(index + 1, _Stories(search, cache, keys, sentences, places))

    def more_left_than(count: int, state: _State) -> Bool[Array, ""]:
        has_room = state.position + 1 < special.length(decoding)
        return has_room & (jnp.sum(~state.stories.search.done) > count)

    size = len(keys)
    tokens = special.blank(size, decoding)
    search = (BeamSearch if decoding.num_beams > 1 else Sampling).start(tokens, decoding)
    state = _State(jnp.int32(0), _Stories(search, cache, keys, sentences, jnp.arange(size)))
    while size:
        # Shapes are static, so the batch shrinks by halves, with a loop for each size.
        size = size // 2 if size // 2 * decoding.num_beams >= _FEWEST_ROWS else 0
        index, stories = jax.lax.while_loop(functools.partial(more_left_than, size), extend, state)
        tokens = tokens.at[stories.places].set(stories.search.best)
        state = _State(index, _unfinished(stories, size))
    return tokens[:, len(special.prefix) :]


def _unfinished(stories: _Stories, count: int) -> _Stories:
    kept = jnp.argsort(stories.search.done)[:count]
    return jax.tree.map(lambda x: x[kept], stories)
