"""The transformer that BART, BERT, RoBERTa and GPT-2 all are."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from common.base.errors import require_choice, require_fraction
from common.nn.attention import Attention, KeyValues
from common.nn.layers import NORMAL, Dense, Dropout, LayerNorm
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
    pre_norm: bool = False
    """GPT-2 normalises what each block reads, and the last states. The others, each block's sum."""
    positions: str = "learned"
    """Or `sinusoidal`, or `none` for a model whose embeddings already tell the position."""
    norm_embeddings: bool = True
    """BART and BERT normalise what the first layer reads; Vaswani et al. (2017) do not."""
    head_width: int | None = None
    """Unset, the heads share `width`."""

    def __post_init__(self) -> None:
        require_fraction("model.dropout", self.dropout)
        require_choice("positions", self.positions, ("learned", "sinusoidal", "none"))


class Prompt(NamedTuple):
    """What a decoder has made of a prompt: its keys and values in each layer."""

    layers: tuple[KeyValues, ...]
    segments: Int[Array, "rows length"]


class KVCache(NamedTuple):
    """What decoding keeps, with keys and values for each layer. A story's beams share one row.

    Each step adds an entry for each beam, and entries never move: a beam that takes over another's
    past takes over only its mask.
    """

    own: tuple[KeyValues, ...]
    own_mask: Bool[Array, "stories beams prompt+length*beams"]
    memory: tuple[KeyValues, ...]
    memory_mask: Bool[Array, "stories 1 memory"]
    prompt_mask: Bool[Array, "stories prompt"]
    """A decoder without an encoder has no memory, and its prompt's entries before its own."""

    def with_room(self, length: int) -> "KVCache":
        """Returns the cache padded to hold `length` positions of each beam."""
        _, beams, entries = self.own_mask.shape
        wanted = self.prompt_mask.shape[1] + length * beams
        return self._replace(
            own=tuple(past.padded_to(wanted) for past in self.own),
            own_mask=jnp.pad(self.own_mask, [(0, 0), (0, 0), (0, wanted - entries)]),
        )


def sinusoids(positions: Int[Array, "*shape"], width: int) -> Float[Array, "*shape width"]:
    """Returns the encoding of each position (Vaswani et al. 2017): sines and cosines in turn."""
    pairs, is_cosine = np.divmod(np.arange(width), 2)
    angles = jnp.expand_dims(positions, -1) * (1e4 ** (-2 * pairs / width)).astype(np.float32)
    return jnp.where(is_cosine, jnp.cos(angles), jnp.sin(angles))


class Layer(nn.Module):
    """A block of self-attention, cross-attention to any memory, and a feed-forward network."""

    config: TransformerConfig
    dtype: Any

    def setup(self) -> None:
        config = self.config
        # Flax creates parameters on first use, so an encoder has none for cross-attention.
        attention = config.width, config.heads, config.dropout, self.dtype
        self.self_attention = Attention(*attention, head_width=config.head_width)
        self.cross_attention = Attention(*attention, head_width=config.head_width)
        self.mlp_in = Dense(config.mlp_width, dtype=self.dtype)
        self.mlp_out = Dense(config.width, dtype=self.dtype)
        self.self_norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.cross_norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.mlp_norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.drop = Dropout(config.dropout)

    def project(self, x: States) -> KeyValues:
        """Returns the keys and values that these positions offer to self-attention."""
        return self.self_attention.project(self.self_norm(x) if self.config.pre_norm else x)

    def __call__(
        self,
        x: States,
        own: KeyValues,
        own_mask: Bool[Array, "#rows #length keys"],
        memory: KeyValues | None = None,
        memory_mask: Bool[Array, "rows #length memory"] | None = None,
    ) -> States:
        def residual(
            norm: LayerNorm, block: Callable[..., States], x: States, *more: Any
        ) -> States:
            if self.config.pre_norm:
                return x + self.drop(block(norm(x), *more))
            return norm(x + self.drop(block(x, *more)))

        x = residual(self.self_norm, self.self_attention, x, own, own_mask)
        if memory is not None:
            x = residual(self.cross_norm, self.cross_attention, x, memory, memory_mask)
        return residual(self.mlp_norm, self._mlp, x)

    def _mlp(self, x: States) -> States:
        hidden = ACTIVATIONS[self.config.activation](self.mlp_in(x))
        return self.mlp_out(self.drop(hidden) if self.config.drop_activations else hidden)


class Stack(nn.Module):
    """Positions and a pile of layers. The word embeddings belong to `Vocabulary`."""

    config: TransformerConfig
    dtype: Any = jnp.float32

    def setup(self) -> None:
        config = self.config
        if config.positions == "learned":
            self.positions = self.param("positions", NORMAL, (config.max_positions, config.width))
        self.norm = LayerNorm(config.norm_epsilon, self.dtype)
        self.drop = Dropout(config.dropout)
        self.layers = [Layer(config, self.dtype) for _ in range(config.layers)]

    def _embed(self, words: States, positions: Int[Array, "..."]) -> States:
        config = self.config
        placed = words * config.embedding_scale
        if config.positions == "learned":
            placed += jnp.take(self.positions, positions, axis=0)
        elif config.positions == "sinusoidal":
            placed += sinusoids(positions, config.width)
        # Without the barrier, XLA gathers the words again in each kernel of the norm.
        x = jax.lax.optimization_barrier(placed.astype(self.dtype))
        return self.drop(self.norm(x) if config.norm_embeddings and not config.pre_norm else x)

    def _finish(self, x: States) -> States:
        return self.norm(x) if self.config.pre_norm else x


class Encoder(Stack):
    def __call__(self, words: States, tokens: Tokens) -> Encoded:
        x = self._embed(words, tokens.positions)
        mask = same_story(tokens.segments, tokens.segments)
        for layer in self.layers:
            x = layer(x, layer.project(x), mask)
        return Encoded(self._finish(x), tokens.segments)


class Decoder(Stack):
    def __call__(self, words: States, tokens: Tokens, memory: Encoded) -> States:
        """Returns the states of every position at once, for training and scoring."""
        x = self._embed(words, tokens.positions)
        own_mask = jnp.tril(same_story(tokens.segments, tokens.segments))
        memory_mask = same_story(tokens.segments, memory.segments)
        for layer in self.layers:
            source = layer.cross_attention.project(memory.states)
            x = layer(x, layer.project(x), own_mask, source, memory_mask)
        return self._finish(x)

    def start(self, memory: Encoded, beams: int) -> KVCache:
        """Returns an empty cache, to which `with_room` adds the room."""
        stories, heads = len(memory.states), self.config.heads
        depth = self.config.head_width or self.config.width // heads
        empty = jnp.zeros((stories, heads, 0, depth), self.dtype)
        return KVCache(
            own=(KeyValues(empty.mT, empty),) * len(self.layers),
            own_mask=jnp.zeros((stories, beams, 0), bool),
            memory=tuple(layer.cross_attention.project(memory.states) for layer in self.layers),
            memory_mask=memory.segments[:, None] > 0,
            prompt_mask=jnp.zeros((stories, 0), bool),
        )

    def step(
        self,
        words: Float[Array, "stories beams width"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: KVCache,
    ) -> tuple[Float[Array, "stories beams width"], KVCache]:
        """Returns the states of position `index`, in beams that continue their parents' past."""
        (_, beams, entries), prompt = cache.own_mask.shape, cache.prompt_mask.shape[1]
        x = self._embed(words, index + cache.prompt_mask.sum(1, keepdims=True) if prompt else index)
        inherited = jnp.take_along_axis(cache.own_mask, parents[..., None], axis=1)
        start, own = prompt + index * beams, []
        own_mask = inherited | (jnp.arange(entries) == start + jnp.arange(beams)[:, None])
        for layer, past, source in itertools.zip_longest(self.layers, cache.own, cache.memory):
            own.append(past.overwritten(start, layer.project(x)))
            x = layer(x, own[-1], own_mask, source, cache.memory_mask)
        return self._finish(x), cache._replace(own=tuple(own), own_mask=own_mask)


class PromptedDecoder(Decoder):
    """A decoder without an encoder. Each story's target continues its prompt, a stream apart."""

    def prefill(self, words: States, tokens: Tokens) -> Prompt:
        """Returns the prompt, of which each token has seen only those before it."""
        return self.read(words, tokens, causal=True)[0]

    def read(self, words: States, tokens: Tokens, causal: bool) -> tuple[Prompt, Encoded]:
        """Returns the prompt and its last states. Unless `causal`, each token sees all of it."""
        x, layers = self._embed(words, tokens.positions), []
        mask = same_story(tokens.segments, tokens.segments)
        mask = jnp.tril(mask) if causal else mask
        for layer in self.layers:
            layers.append(layer.project(x))
            x = layer(x, layers[-1], mask)
        return Prompt(tuple(layers), tokens.segments), Encoded(self._finish(x), tokens.segments)

    def __call__(self, words: States, tokens: Tokens, prompt: Any) -> States:
        prompt_mask = same_story(tokens.segments, prompt.segments) & (prompt.segments > 0)[:, None]
        own_mask = jnp.tril(same_story(tokens.segments, tokens.segments))
        mask = jnp.concatenate([prompt_mask, own_mask], axis=-1)
        x = self._embed(words, tokens.positions + prompt_mask.sum(-1))
        for layer, given in zip(self.layers, prompt.layers, strict=True):
            x = layer(x, given.followed_by(layer.project(x)), mask)
        return self._finish(x)

    def start(self, prompt: Any, beams: int) -> KVCache:
        real = prompt.segments > 0
        return KVCache(prompt.layers, real[:, None].repeat(beams, 1), (), real[:, None, :0], real)
