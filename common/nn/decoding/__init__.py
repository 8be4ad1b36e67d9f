"""Greedy, nucleus and beam decoding. They see a model only as a step function."""

from typing import Any

from jaxtyping import Array, Int, PRNGKeyArray

from common.nn.decoding.beam import beam_search
from common.nn.decoding.constraints import constrain
from common.nn.decoding.sampling import sample
from common.nn.decoding.settings import Decoding, SpecialTokens, Step

__all__ = ["Decoding", "SpecialTokens", "decode"]


def decode(
    step: Step,
    cache: Any,
    keys: PRNGKeyArray,
    decoding: Decoding,
    special: SpecialTokens,
    sentences: Int[Array, " stories"] | None = None,
) -> Int[Array, "stories max_new_tokens"]:
    """The tokens after the prefix for each of `keys`, padded after the end token.

    `cache` has `num_beams` rows for each story. `sentences` holds each story to that many.
    """
    if sentences is not None:
        sentences = sentences.repeat(decoding.num_beams)
    rules = constrain(decoding, special, sentences)
    search = beam_search if decoding.num_beams > 1 else sample
    return search(step, cache, keys, rules, decoding, special)[:, len(special.prefix) :]
