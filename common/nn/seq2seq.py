"""What every model that writes text has: a vocabulary, a decoder, and its own way to encode."""

from typing import Any

import flax.linen as nn
from jaxtyping import Array, Bool, Float, Int

from common.nn.sequences import Encoded, Tokens
from common.nn.transformer import Cache, States


class Seq2Seq(nn.Module):
    """A subclass sets `vocabulary` and `decoder` in `setup`, and defines `encode`."""

    def encode(self, inputs: Any) -> Encoded:
        raise NotImplementedError

    def decode(self, memory: Encoded, target: Tokens) -> States:
        return self.decoder(self.vocabulary(target.ids), target, memory)

    def logits(self, states: States) -> Float[Array, "rows length vocabulary"]:
        return self.vocabulary.logits(states)

    def __call__(self, inputs: Any, target: Tokens) -> Float[Array, "rows length vocabulary"]:
        return self.logits(self.decode(self.encode(inputs), target))

    def start(
        self, inputs: Any, beams: int, length: int
    ) -> tuple[Cache, Cache, Bool[Array, "stories 1 memory"]]:
        """An empty cache and what `step` attends to, for inputs with one story a row."""
        memory = self.encode(inputs)
        cache = self.decoder.empty_cache(len(memory.states) * beams, length)
        return cache, self.decoder.read(memory), memory.segments[:, None] > 0

    def step(
        self,
        ids: Int[Array, " beams"],
        index: Int[Array, ""],
        cache: Cache,
        memory: Cache,
        memory_mask: Bool[Array, "stories 1 memory"],
    ) -> tuple[Float[Array, "beams vocabulary"], Cache]:
        words = self.vocabulary(ids[:, None])
        states, cache = self.decoder.step(words, index, cache, memory, memory_mask)
        return self.logits(states)[:, 0], cache
