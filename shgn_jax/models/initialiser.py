"""The graph initialiser (section 3.3): each node's first vector."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from common.nn.dense import NORMAL, Dense
from shgn_jax.models.hgt import Nodes


@dataclass(frozen=True)
class FeatureConfig:
    width: int
    """Of the sentence encoder's vectors, or of GloVe's."""
    projected: bool
    """Whether a dense layer takes the sentence encoder's vectors to the model's width."""
    lstm_vocabulary: int = 0
    """If not 0, features are word numbers, which a BiLSTM reads."""


class BiLstm(nn.Module):
    features: FeatureConfig
    width: int

    def setup(self) -> None:
        self.words = nn.Embed(self.features.lstm_vocabulary, self.features.width)
        self.forward = nn.RNN(nn.OptimizedLSTMCell(self.width // 2), return_carry=True)
        self.backward = nn.RNN(
            nn.OptimizedLSTMCell(self.width // 2), return_carry=True, reverse=True
        )

    def __call__(self, words: Int[Array, "rows nodes words"]) -> Float[Array, "rows nodes width"]:
        """The last hidden state in each direction, side by side."""
        vectors, lengths = self.words(words), jnp.maximum((words > 0).sum(-1), 1)
        flat, flat_lengths = vectors.reshape(-1, *vectors.shape[2:]), lengths.ravel()
        carries = [
            lstm(flat, seq_lengths=flat_lengths)[0] for lstm in (self.forward, self.backward)
        ]
        return jnp.hstack([hidden for _, hidden in carries]).reshape(*words.shape[:2], -1)


class Initialiser(nn.Module):
    features: FeatureConfig
    width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, features: dict[str, Array]) -> Nodes:
        lstm = BiLstm(self.features, self.width, name="lstm")
        project = Dense(self.width, dtype=self.dtype, name="projection")
        nodes = {}
        for kind, x in features.items():
            if kind == "global":
                learned = self.param("global", NORMAL, (self.width,))
                nodes[kind] = jnp.broadcast_to(learned, (*x.shape[:2], self.width))
            elif self.features.lstm_vocabulary:
                nodes[kind] = lstm(x[..., :1] if kind == "word" else x)
            else:
                # Standardised, because encoders differ thirty-fold in the length of their vectors.
                nodes[kind] = project(jax.nn.standardize(x)) if self.features.projected else x
        return jax.tree.map(lambda x: x.astype(self.dtype), nodes)
