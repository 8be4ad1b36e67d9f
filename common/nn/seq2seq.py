"""What every model that writes text has: a vocabulary, a decoder, and its own way to encode."""

from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float, Int

from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import Cache, States


class Seq2Seq(nn.Module):
    """A subclass sets `vocabulary` and `decoder` in `setup`, and defines `encode`."""

    def encode(self, inputs: Any) -> Encoded:
        raise NotImplementedError

    def decode(self, memory: Encoded, target: Tokens) -> States:
        return self.decoder(self.vocabulary(target.ids), target, memory)

    def read_out(self, states: States) -> States:
        """Whatever lies between the decoder and the vocabulary."""
        return states

    def logits(self, states: States) -> Float[Array, "rows length vocabulary"]:
        return self.vocabulary.logits(self.read_out(states))

    def losses(
        self, states: States, labels: Int[Array, "rows length"]
    ) -> Float[Array, "rows length"]:
        return self.vocabulary.losses(self.read_out(states), labels)

    def __call__(self, inputs: Any, target: Tokens) -> Float[Array, "rows length vocabulary"]:
        return self.logits(self.decode(self.encode(inputs), target))

    def start(self, inputs: Any, beams: int) -> Cache:
        """For inputs with one story a row."""
        return self.decoder.start(self.encode(inputs), beams)

    def step(
        self,
        ids: Int[Array, "stories beams"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: Cache,
    ) -> tuple[Float[Array, "stories beams vocabulary"], Cache]:
        states, cache = self.decoder.step(self.vocabulary(ids), parents, index, cache)
        return self.logits(states), cache
