"""T-CVAE (Wang and Wan 2019): a conditional variational autoencoder on one transformer stack."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from common.data.features import Feature
from common.nn.attention import Attention
from common.nn.layers import NORMAL, Dense
from common.nn.losses import Term, Terms
from common.nn.model import LAST_STEP, Batch, Step
from common.nn.sequences import Encoded, Target, Tokens, same_story
from common.nn.transformer import KVCache, Prompt, PromptedDecoder, States, sinusoids
from common.nn.vocabulary import Vocabulary
from shgn_jax.data.sentences import SENTENCES, Sentences
from shgn_jax.models.transformer import StackConfig
from shgn_jax.models.words import RANDOM_SCALE, WordModel

_PRIOR_WIDTH = 256
_SENTENCES = 16  # With a vector of their own, counted back from the ending. The rest share one.

Latents = Float[Array, "rows slots latent"]
Losses = Float[Array, "rows length"]


@dataclass(frozen=True)
class TCvaeConfig(StackConfig):
    latent_width: int
    annealing_steps: int
    """The weight of the KL term rises to 1 over this many."""


class Gaussian(NamedTuple):
    """A distribution of the latent variable for each story, with independent dimensions."""

    mean: Latents
    log_variance: Latents

    def sample(self, keys: PRNGKeyArray) -> Latents:
        """Returns a draw for each story, given keys of shape [rows, slots]."""
        noise = jax.vmap(jax.vmap(lambda key: jax.random.normal(key, self.mean.shape[-1:])))(keys)
        return self.mean + jnp.exp(self.log_variance / 2) * noise

    def divergence_from(self, other: "Gaussian") -> Float[Array, "rows slots"]:
        """Returns KL(self ‖ other) for each story."""
        log_ratio = self.log_variance - other.log_variance
        distance = (self.mean - other.mean) ** 2 * jnp.exp(-other.log_variance)
        return (jnp.expm1(log_ratio) - log_ratio + distance).sum(-1) / 2


class Memory(NamedTuple):
    context: Prompt
    latents: Latents


class LatentCache(NamedTuple):
    stack: KVCache
    latents: Float[Array, "stories 1 latent"]

    def with_room(self, length: int) -> "LatentCache":
        return self._replace(stack=self.stack.with_room(length))


class TCvae(WordModel):
    """Its likelihood is the evidence lower bound: what the posterior saw is paid for in full."""

    config: TCvaeConfig

    @property
    def inputs(self) -> Mapping[str, Feature]:
        return {"context": SENTENCES}

    @property
    def has_exact_likelihood(self) -> bool:
        return False

    @property
    def draws_at_start(self) -> bool:
        return True

    def setup(self) -> None:
        config, dtype = self.config, self.dtype
        self.words = Vocabulary(config.vocab_size, config.embedding_width)
        self.sentences = self.param(
            "sentences", nn.initializers.normal(RANDOM_SCALE), (_SENTENCES, config.embedding_width)
        )
        # Flax's own first values keep the scale of an input that no norm follows.
        self.projection = nn.Dense(config.width, use_bias=False, dtype=dtype)
        self.stack = PromptedDecoder(config.stack(self.max_tokens, positions="none"), dtype)
        self.query = self.param("query", NORMAL, (config.width,))
        self.pooling = Attention(
            config.width, config.heads, config.dropout, dtype, head_width=config.head_width
        )
        self.prior_hidden = Dense(_PRIOR_WIDTH, dtype=dtype)
        self.prior_output = Dense(2 * config.latent_width, dtype=dtype)
        self.posterior_output = Dense(2 * config.latent_width, dtype=dtype)
        self.combination = Dense(config.width, use_bias=False, dtype=dtype)
        self.vocabulary = Vocabulary(config.vocab_size, config.width)

    def encode(self, inputs: Mapping[str, Sentences]) -> Memory:
        """Returns the context's keys and values, and the mean of the prior."""
        context, prior = self.prior(inputs["context"])
        return Memory(context, prior.mean)

    def decode(self, memory: Memory, target: Tokens) -> States:
        states = self.stack(self._embed(target.ids, target.positions), target, memory.context)
        return self._combined(states, _at_tokens(memory.latents, target))

    def prior(self, context: Sentences) -> tuple[Prompt, Gaussian]:
        """Returns the context's keys and values, and the latent's distribution given it alone."""
        prompt, states = self.stack.read(self._embed_context(context), context.tokens, causal=False)
        hidden = jnp.tanh(self.prior_hidden(self._pooled(states, context)))
        return prompt, _gaussian(self.prior_output(hidden))

    def posterior(self, context: Sentences, ending: Tokens) -> Gaussian:
        """Returns the latent's distribution given the whole story, read with no causal mask."""
        words, tokens = jax.tree.map(
            lambda *parts: jnp.concatenate(parts, axis=1),
            (self._embed_context(context), context.tokens),
            (self._embed(ending.ids, ending.positions), ending),
        )
        _, states = self.stack.read(words, tokens, causal=False)
        return _gaussian(self.posterior_output(self._pooled(states, context)))

    def loss_terms(self, batch: Batch, step: Step) -> Terms:
        """Returns three means over tokens, of which `lm` and `kl` add up to `words`."""
        target = batch["target"]
        reconstruction, divergence = self._bound(batch["inputs"]["context"], target, step)
        return {
            "lm": Term.over(reconstruction, target.scored),
            "kl": Term.over(divergence, target.scored),
            "words": Term.over(reconstruction + divergence, target.words),
        }

    def loss_weights(self, step: Step) -> Mapping[str, Any]:
        return {"lm": 1.0, "kl": jnp.minimum(step / self.config.annealing_steps, 1)}

    def target_losses(self, inputs: Mapping[str, Sentences], target: Target) -> Losses:
        return jnp.add(*self._bound(inputs["context"], target, LAST_STEP))

    def start(
        self, inputs: Mapping[str, Sentences], keys: PRNGKeyArray | None, beams: int
    ) -> LatentCache:
        context, prior = self.prior(inputs["context"])
        latents = prior.mean if keys is None else prior.sample(keys[:, None])
        return LatentCache(self.stack.start(context, beams), latents)

    def step(
        self,
        ids: Int[Array, "stories beams"],
        parents: Int[Array, "stories beams"],
        index: Int[Array, ""],
        cache: LatentCache,
    ) -> tuple[Float[Array, "stories beams vocabulary"], LatentCache]:
        states, stack = self.stack.step(self._embed(ids, index), parents, index, cache.stack)
        latents = cache.latents.repeat(ids.shape[1], axis=1)
        return self.logits(self._combined(states, latents)), cache._replace(stack=stack)

    def _bound(self, context: Sentences, target: Target, step: Step) -> tuple[Losses, Losses]:
        """Returns each label's cross-entropy, and each story's KL term at its first label."""
        (prompt, prior), ending = self.prior(context), target.tokens
        posterior = self.posterior(context, ending)
        latents = posterior.sample(noise_keys(context, step, self.max_tokens))
        reconstruction = self.losses(self.decode(Memory(prompt, latents), ending), target.labels)
        divergence = _at_tokens(posterior.divergence_from(prior), ending)
        return reconstruction, jnp.where(ending.positions == 0, divergence, 0)

    def _embed_context(self, context: Sentences) -> States:
        tokens = context.tokens
        before_ending = _at_tokens(context.counts, tokens) - context.numbers + 1
        return self._embed(tokens.ids, tokens.positions, jnp.minimum(before_ending, _SENTENCES - 1))

    def _embed(
        self,
        ids: Int[Array, "rows length"],
        positions: Int[Array, "..."],
        before_ending: Int[Array, "rows length"] | int = 0,
    ) -> States:
        words = self.words(ids)
        sentences = jnp.take(self.sentences, before_ending, axis=0)
        parts = jnp.broadcast_arrays(words, sentences, sinusoids(positions, words.shape[-1]))
        return self.projection(jnp.concatenate(parts, axis=-1))

    def _pooled(self, encoded: Encoded, context: Sentences) -> Float[Array, "rows slots width"]:
        slots = _slots(context)
        queries = jnp.broadcast_to(self.query, (*slots.shape, self.config.width))
        source = self.pooling.project(encoded.states)
        return self.pooling(queries, source, same_story(slots, encoded.segments))

    def _combined(self, states: States, latents: Float[Array, "rows length latent"]) -> States:
        both = jnp.concatenate([states, latents.astype(self.dtype)], axis=-1)
        return jnp.tanh(self.combination(both))


def noise_keys(context: Sentences, step: Step, max_tokens: int) -> PRNGKeyArray:
    """Returns a key for each slot, from the step and a hash of its story's context.

    So a story's noise does not depend on its place in a batch, and two endings of one context are
    compared under the same noise.
    """
    ids, positions, segments = context.tokens
    multipliers = jax.random.bits(jax.random.key(0), (max_tokens,), np.uint32)
    terms = (ids.astype(np.uint32) + 1) * multipliers[positions]
    hashes = jnp.where(same_story(_slots(context), segments), terms[:, None], 0).sum(-1)
    key = jax.random.fold_in(jax.random.key(0), step)
    return jax.vmap(jax.vmap(lambda hashed: jax.random.fold_in(key, hashed)))(hashes)


def _gaussian(outputs: Float[Array, "rows slots twice_latent"]) -> Gaussian:
    return Gaussian(*jnp.split(outputs.astype(jnp.float32), 2, axis=-1))


def _slots(context: Sentences) -> Int[Array, "rows slots"]:
    return jnp.broadcast_to(jnp.arange(1, context.counts.shape[1] + 1), context.counts.shape)


def _at_tokens(values: Array, tokens: Tokens) -> Array:
    """Returns each token's story's entry of `values`, whose first axes are rows and slots."""
    return jax.vmap(lambda own, slots: own[slots])(values, jnp.maximum(tokens.segments - 1, 0))
