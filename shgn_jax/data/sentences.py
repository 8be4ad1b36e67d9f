"""The context sentence by sentence, for models that read where each one begins and ends."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from common.data.examples import Lengths, ranges
from common.data.rows import Rows
from common.nn.sequences import Tokens


class Sentences(NamedTuple):
    """Each context's tokens, with the end token after every sentence. Padding is 0 throughout."""

    tokens: Tokens
    """Their segments are the stories, and their positions count from 0 in each sentence."""
    numbers: Int[Any, "rows length"]
    """Which sentence of its story each token is in, from 1."""
    sentence_segments: Int[Any, "rows length"]
    """Which sentence of its row each token is in, from 1."""
    stories: Int[Any, "rows sentences"]
    """The story of each of the row's sentences."""
    counts: Int[Any, "rows slots"]
    """How many sentences each of the row's stories has."""


class ContextSentences:
    """The stories' `Sentences`."""

    reads = ("sentence_tokens", "sentence_lengths")

    def lengths(self, stored: Lengths) -> Lengths:
        return {name: stored[name] for name in self.reads}

    def lay_out(self, rows: Rows) -> Sentences:
        ids, sizes = map(rows.feature, self.reads)
        words = rows.stream(ids, rows.widths["sentence_tokens"])
        sentences = rows.stream(sizes, rows.widths["sentence_lengths"])
        positions = words.lay_out(ranges(0, sizes.values))
        in_story, in_row = ranges(1, sizes.lengths), ranges(1, sentences.lengths.sum(1))
        return Sentences(
            tokens=words.tokens(ids.values, rows.vocab_size)._replace(positions=positions),
            numbers=words.lay_out(np.repeat(in_story, sizes.values)),
            sentence_segments=words.lay_out(np.repeat(in_row, sizes.values)),
            stories=sentences.segments,
            counts=sentences.lengths.astype(np.int32),
        )

    def placeholder(self) -> Sentences:
        one = jnp.ones((1, 1), jnp.int32)
        return Sentences(Tokens.placeholder(), one, one, one, one)


SENTENCES = ContextSentences()
