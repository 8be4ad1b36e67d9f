"""EtriCA's batches and loss."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from common.data.batches import Batch
from common.data.examples import Example, Lengths, Target, pack_target, pack_tokens
from common.nn.decoding import SpecialTokens
from common.nn.losses import Term, Terms
from common.nn.params import Params
from etrica_jax.model import STREAMS, Etrica


class Sentences(NamedTuple):
    """The sentences of the story in each slot of each row."""

    separators: Int[Any, "rows slots n"]
    """Where in the row each ends."""
    similarities: Float[Any, "rows slots n n"]
    real: Bool[Any, "rows slots n"]


def sentence_loss(
    predicted: Float[Array, "rows slots n n"], sentences: Sentences, margin: float
) -> Term:
    """Equation 11 for each story, summed over the stories."""
    pairs = sentences.real[..., :, None] & sentences.real[..., None, :]
    errors = jnp.maximum(jnp.abs(sentences.similarities - predicted), margin)
    counts = pairs.sum((-1, -2))
    return Term.over((errors * pairs).sum((-1, -2)) / jnp.maximum(counts, 1), counts > 0)


@dataclass(frozen=True)
class EtricaTask:
    model: Etrica
    special: SpecialTokens
    max_sentences: int = 1
    """The most sentences with known similarities that any story has."""

    @property
    def coefficients(self) -> Mapping[str, float]:
        weight = self.model.config.sentence_weight
        return {"lm": 1.0, "sentence": weight} if weight else {"lm": 1.0}  # Equation 12.

    def lengths(self, features: Lengths) -> Lengths:
        lengths = {"target": features["target"] - 1}
        for stream, parts in STREAMS[self.model.config.inputs].items():
            lengths[stream] = np.sum([features[part] for part in parts], axis=0)
        return lengths

    def collate(
        self, rows: Sequence[Sequence[Example]], slots: int, widths: Mapping[str, int]
    ) -> Batch:
        vocab_size = self.model.config.bart.vocab_size

        def joined(*parts: str) -> list[list[np.ndarray]]:
            return [[np.concatenate([story[p] for p in parts]) for story in row] for row in rows]

        inputs = {
            stream: pack_tokens(joined(*parts), widths[stream], vocab_size)
            for stream, parts in STREAMS[self.model.config.inputs].items()
        }
        prefix_length = len(self.special.prefix)
        target = pack_target(joined("target"), widths["target"], vocab_size, prefix_length)
        return {
            "inputs": inputs,
            "target": target,
            "sentences": self._sentences(rows, slots, target),
        }

    def terms(self, params: Params, batch: Batch, dropout_key: PRNGKeyArray | None) -> Terms:
        rngs = {} if dropout_key is None else {"dropout": dropout_key}
        model = self.model.bind({"params": params}, rngs=rngs)
        target, sentences = batch["target"], batch["sentences"]
        states = model.decode(model.encode(batch["inputs"]), target.tokens)  # Equation 7.
        losses = model.losses(states, target.labels)  # Equation 8.
        terms = {
            "lm": Term.over(losses, target.scored),  # Equation 10.
            "words": Term.over(losses, target.scored & (target.labels != self.special.separator)),
        }
        if model.config.sentence_weight:
            at_separators = jax.vmap(lambda row, at: row[at])(states, sentences.separators)
            predicted = model.similarity(at_separators.astype(jnp.float32))
            terms["sentence"] = sentence_loss(predicted, sentences, model.config.sentence_margin)
        return terms

    def _sentences(
        self, rows: Sequence[Sequence[Example]], slots: int, target: Target
    ) -> Sentences:
        shape = len(rows), slots, self.max_sentences
        separators, real = np.zeros(shape, np.int32), np.zeros(shape, bool)
        similarities = np.zeros((*shape, self.max_sentences), np.float32)
        ends = np.where(target.tokens.ids == self.special.separator, target.tokens.segments, 0)
        for row, stories in enumerate(rows):
            for slot, story in enumerate(stories):
                if n := math.isqrt(len(story["similarities"])):
                    separators[row, slot, :n] = np.flatnonzero(ends[row] == slot + 1)
                    similarities[row, slot, :n, :n] = story["similarities"].reshape(n, n)
                    real[row, slot, :n] = True
        return Sentences(separators, similarities, real)
