"""The post-norm transformer that BART, BERT and RoBERTa all are."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from common.base.errors import require
from common.nn.attention import Attention, KeyValues
from common.nn.dense import NORMAL, Dense
from common.nn.dropout import Dropout
from common.nn.norm import LayerNorm
from common.nn.sequences import Encoded, Tokens, same_story

States = Float[Array, "rows length width"]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    # Written with erf, as `jax.nn.gelu`'s erfc is several times the work for the same result.
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": functools.partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
}


@dataclass(frozen=True)
class TransformerConfig:
    width: int
    heads: int
    mlp_width: int
    layers: int
    max_positions: int
    activation: str = "gelu"
    norm_epsilon: float = 1e-5
    embedding_scale: float = 1.0
    dropout: float = 0.0
    drop_activations: bool = True
    """BART has dropout inside its feed-forward block too; BERT does not."""

    def __post_init__(self) -> None:
        require(
            0 <= self.dropout < 1, f"model.dropout is {self.dropout}; it must be from 0 to under 1"
        )


class KVCache(NamedTuple):
    """What decoding keeps, with keys and values for each layer. A story's beams share one row.

    Each step adds an entry for each beam, and entries never move: a beam that takes over another's
    past takes over only its mask.
    """

    own: tuple[KeyValues, ...]
    own_mask: Bool[Array, "stories beams length*beams"]
    memory: tuple[KeyValues, ...]
    memory_mask: Bool[Array, "stories 1 memory"]

    def with_room(self, length: int) -> "KVCache":
        _, beams, entries = self.own_mask.shape
        return self._replace(
            own=tuple(past.padded_to(length * beams) for past in self.own),
            own_mask=jnp.pad(self.own_mask, [(0, 0), (0, 0), (0, length * beams - entries)]),
        )


class Layer(nn.Module):
    config: TransformerConfig
    dtype: Any

    def setup(self) -> None:
        config = self.config
        # Flax creates parameters on first use, so an encoder has none for cross-attention.
        self.self_attention = Attention(config.width, config.heads, config.dropout, self.dtype)
        self.cross_attention = Attention(config.width, config.heads, config.dropout, self.dtype)
        self.mlp_in = Dense(config.mlp_width, dtype=self.dtype)
        self.mlp_out = Dense(config.width, dtype=self.dtype)
        self.self_norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.cross_norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.mlp_norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.drop = Dropout(config.dropout)

    def __call__(
        self,
        x: States,
        own: KeyValues,
        own_mask: Bool[Array, "#rows #length keys"],
        memory: KeyValues | None = None,
        memory_mask: Bool[Array, "rows #length memory"] | None = None,
    ) -> States:
        x = self.self_norm(x + self.drop(self.self_attention(x, own, own_mask)))
        if memory is not None and memory_mask is not None:
            x = self.cross_norm(x + self.drop(self.cross_attention(x, memory, memory_mask)))
        hidden = ACTIVATIONS[self.config.activation](self.mlp_in(x))
        if self.config.drop_activations:
            hidden = self.drop(hidden)
        return self.mlp_norm(x + self.drop(self.mlp_out(hidden)))


class Stack(nn.Module):
    """Learned positions and a pile of layers. The word embeddings belong to `Vocabulary`."""

    config: TransformerConfig
    dtype: Any = jnp.float32

    def setup(self) -> None:
        config = self.config
        self.positions = self.param("positions", NORMAL, (config.max_positions, config.width))
        self.norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.drop = Dropout(config.dropout)
        self.layers = [Layer(config, self.dtype) for _ in range(config.layers)]

    def _embed(self, words: States, positions: Int[Array, "..."]) -> States:
        placed = words * self.config.embedding_scale + jnp.take(self.positions, positions, axis=0)
        # Without the barrier, XLA gathers the words again in each kernel of the norm.
        return self.drop(self.norm(jax.lax.optimization_barrier(placed.astype(self.dtype))))


class Encoder(Stack):
    def __call__(self, words: States, tokens: Tokens) -> Encoded:
        x = self._embed(words, tokens.positions)
        mask = same_story(tokens.segments, tokens.segments)
        for layer in self.layers:
            x = layer(x, layer.self_attention.project(x), mask)
        return Encoded(x, tokens.segments)


class Decoder(Stack):
    def __call__(self, words: States, tokens: Tokens, memory: Encoded) -> States:
        """Every position at once, for training and scoring."""
        x = self._embed(words, tokens.positions)
        own_mask = jnp.tril(same_story(tokens.segments, tokens.segments))
        memory_mask = same_story(tokens.segments, memory.segments)
        for layer in self.layers:
            source = layer.cross_attention.project(memory.states)
            x = layer(x, layer.self_attention.project(x), own_mask, source, memory_mask)
        return x

    def start(self, memory: Encoded, beams: int) -> KVCache:
        """Returns an empty cache, to which `with_room` adds the room."""
        stories, heads = len(memory.states), self.config.heads
        empty = jnp.zeros((stories, heads, 0, self.config.width // heads), self.dtype)
        return KVCache(
            own=(KeyValues(empty.mT, empty),) * len(self.layers),
            own_mask=jnp.zeros((stories, beams, 0), bool),
            memory=tuple(layer.cross_attention.project(memory.states) for layer in self.layers),
            memory_mask=memory.segments[:, None] > 0,
        )

    def step(
        self,
        words: Float[Array, "stories beams width"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: KVCache,
    ) -> tuple[Float[Array, "stories beams width"], KVCache]:
        """Position `index` alone, of beams that each continue their parent's past."""
        x, (_, beams, entries) = self._embed(words, index), cache.own_mask.shape
        inherited = jnp.take_along_axis(cache.own_mask, parents[..., None], axis=1)
        own_mask = inherited | (jnp.arange(entries) == index * beams + jnp.arange(beams)[:, None])
        own = []
        for layer, past, source in zip(self.layers, cache.own, cache.memory, strict=True):
            own.append(past.overwritten(index * beams, layer.self_attention.project(x)))
            x = layer(x, own[-1], own_mask, source, cache.memory_mask)
        return x, cache._replace(own=tuple(own), own_mask=own_mask)
