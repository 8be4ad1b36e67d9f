"""Rules on which token may come next."""

import itertools

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from common.nn.decoding.settings import Scores, Search, SpecialTokens

Written = Int[Array, "stories beams length"]
Index = Int[Array, ""]


def constrain(
    search: Search,
    special: SpecialTokens,
    tokens: Written,
    index: Index,
    sentences: Int[Array, " stories"] | None,
    scores: Scores,
) -> Scores:
    """Returns the scores of the token after `index`, with the forbidden ones at -inf."""
    for token in special.banned:
        scores = _forbid(scores, jnp.array(True), token)
    if 0 < search.no_repeat_ngram_size <= tokens.shape[-1]:
        scores = _block_repeats(scores, tokens, index, search.no_repeat_ngram_size, special)
    if search.min_new_tokens is not None:
        is_short = _new_tokens(index, search, special) < search.min_new_tokens
        scores = _forbid(scores, is_short, special.end)
    if not special.repeats_openings:
        scores = _block_openings(scores, tokens, index, special)
    if sentences is not None:
        scores = _hold_to_sentences(scores, tokens, index, sentences, search, special)
    for position, token in enumerate(special.prefix[1:]):
        scores = _force(scores, index == position, token)
    if search.given is not None:
        place = index + 1 - len(special.prefix)
        is_given = (place >= 0) & (place < search.given.length)
        scores = _force(scores, is_given, jnp.take(search.given.ids, place, mode="clip"))
    return scores


def _new_tokens(index: Index, search: Search, special: SpecialTokens) -> Index:
    """Counts those up to `index`."""
    return index + 1 - special.first_index(search)


def _force(scores: Scores, beams: Array, token: int | Array) -> Scores:
    only = jnp.where(jnp.arange(scores.shape[-1]) == token, 0, -jnp.inf)
    return jnp.where(beams[..., None], only, scores)


def _forbid(scores: Scores, beams: Array, token: int) -> Scores:
    return jnp.where(beams[..., None] & (jnp.arange(scores.shape[-1]) == token), -jnp.inf, scores)


def _forbid_each(
    scores: Scores, chosen: Bool[Array, "stories beams length"], tokens: Written
) -> Scores:
    story, beam, _ = jnp.indices(tokens.shape, sparse=True)
    return scores.at[story, beam, tokens].min(jnp.where(chosen, -jnp.inf, jnp.inf))


def _block_repeats(
    scores: Scores, tokens: Written, index: Index, size: int, special: SpecialTokens
) -> Scores:
    """Forbids each token that followed an earlier occurrence of the last `size - 1` tokens."""
    followers = tokens[..., size - 1 :]
    count = followers.shape[-1]
    repeats = jnp.arange(count) + size - 1 <= index
    for offset in range(size - 1):
        latest = tokens[..., index - size + 2 + offset, None]
        repeats &= tokens[..., offset : offset + count] == latest
    repeats &= ~jnp.isin(followers, jnp.array(special.repeatable, jnp.int32))
    return _forbid_each(scores, repeats, followers)


def _block_openings(
    scores: Scores, tokens: Written, index: Index, special: SpecialTokens
) -> Scores:
    """At the start of a sentence, forbids each token that an earlier one started with."""
    places = jnp.arange(tokens.shape[-1])
    is_border = (tokens == special.separators[-1]) | (places == len(special.prefix) - 1)
    repeats = is_border[..., :-1] & (places[1:] <= index) & is_border[..., index, None]
    return _forbid_each(scores, repeats, tokens[..., 1:])


def _hold_to_sentences(
    scores: Scores,
    tokens: Written,
    index: Index,
    sentences: Int[Array, " stories"],
    search: Search,
    special: SpecialTokens,
) -> Scores:
    """A story with 0 `sentences` is left free."""
    separator, latest = special.separators[0], tokens[..., index]
    owed = sentences[:, None] - jnp.sum(tokens == separator, axis=-1)
    unstarted = ~special.is_word(latest) | (index < len(special.prefix))
    # Each sentence still owed needs a word and its separators.
    out_of_room = special.last_index(search) - index < (1 + len(special.separators)) * owed
    held = _forbid(scores, owed > 0, special.end)
    held = _forbid(held, unstarted, separator)
    if search.min_new_tokens is not None:  # The text ends with its last sentence, so that goes on.
        if_closed = _new_tokens(index, search, special) + len(special.separators)
        held = _forbid(held, (owed == 1) & (if_closed < search.min_new_tokens), separator)
    held = _force(held, out_of_room & ~unstarted, separator)
    held = _force(held, owed <= 0, special.end)
    for before, after in itertools.pairwise(special.separators):
        held = _force(_forbid(held, latest != before, after), latest == before, after)
    return jnp.where(sentences[:, None, None] > 0, held, scores)
