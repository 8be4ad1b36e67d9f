"""The loop that every search runs in, which drops finished stories and grows the cache."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.nn.decoding.beam import BeamSearch
from common.nn.decoding.constraints import constrain
from common.nn.decoding.sampling import Sampling
from common.nn.decoding.settings import Search, SpecialTokens

PerBeam = Int[Array, "stories beams"]
Step = Callable[
    [PerBeam, PerBeam, Int[Array, ""], Any], tuple[Float[Array, "stories beams vocabulary"], Any]
]
"""(the tokens at an index, the beam that each continues, the index, cache) -> (logits, cache)."""

# A step with fewer rows is bound by reading the weights, and not worth compiling another loop.
_FEWEST_ROWS = 32
_MOST_HALVINGS = 3


class Cache(Protocol):
    """What a model keeps between tokens: a tree of arrays whose first axis is the story."""

    def with_room(self, length: int) -> Self:
        """Returns the cache with room for `length` positions, which is no fewer than it has."""


class _Stories(NamedTuple):
    """Every array's first axis is the story."""

    texts: Sampling | BeamSearch
    cache: Any
    keys: PRNGKeyArray
    sentences: Int[Array, " stories"] | None
    places: Int[Array, " stories"]


class _State(NamedTuple):
    position: Int[Array, ""]
    stories: _Stories


def decode(
    step: Step,
    cache: Cache,
    keys: PRNGKeyArray,
    search: Search,
    special: SpecialTokens,
    sentences: Int[Array, " stories"] | None = None,
) -> Int[Array, "stories*results room"]:
    """Returns the tokens after the prefix for each of `keys`, padded after the end token.

    `sentences` holds each story to that many, or leaves it free where it is 0.
    """

    def extend(state: _State) -> _State:
        index, (texts, cache, keys, sentences, places) = state
        logits, cache = step(texts.live[..., index], texts.parents, index, cache)
        rules = functools.partial(constrain, search, special, texts.live, index, sentences)
        texts = texts.extend(logits, rules, index, keys, search, special)
        return _State(index + 1, _Stories(texts, cache, keys, sentences, places))

    def more_left_than(count: int, room: int, state: _State) -> Bool[Array, ""]:
        has_room = state.position < jnp.minimum(room, special.last_index(search))
        return has_room & (jnp.sum(~state.stories.texts.done) > count)

    blank = special.blank(len(keys), search)
    texts = (BeamSearch if search.num_beams > 1 else Sampling).start(blank, search)
    tokens = texts.results[:, : search.results]
    index, stories = jnp.int32(0), _Stories(texts, cache, keys, sentences, jnp.arange(len(keys)))
    for size, room, left in _phases(len(keys), search.beams, blank.shape[1] - 1):
        stories = _unfinished(stories, size)
        state = _State(index, stories._replace(cache=stories.cache.with_room(room)))
        goes_on = functools.partial(more_left_than, left, room)
        index, stories = jax.lax.while_loop(goes_on, extend, state)
        tokens = tokens.at[stories.places].set(stories.texts.results[:, : search.results])
    return tokens[..., len(special.prefix) :].reshape(-1, search.room)


def _phases(stories: int, beams: int, positions: int) -> list[tuple[int, int, int]]:
    """Shapes are static, so each size of batch and of cache has a loop of its own.

    For each loop: its stories, its room, and the number of unfinished stories at which it ends.
    """
    halves = [stories >> times for times in range(1, _MOST_HALVINGS + 1)]
    halves = [size for size in halves if size * beams >= _FEWEST_ROWS]
    sizes = zip([stories, *halves], [*halves, 0], strict=True)
    phases = [(size, positions, left) for size, left in sizes]
    # Attention reads the whole cache, and most of the work is done before half of it is filled.
    return [(stories, (positions + 1) // 2, halves[0]), *phases] if halves else phases


def _unfinished(stories: _Stories, count: int) -> _Stories:
    if count == len(stories.places):
        return stories
    kept = jnp.argsort(stories.texts.done)[:count]
    return jax.tree.map(lambda x: x[kept], stories)
