"""Each node's first vector (section 3.3), and first weights that let BERT copy from the nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, Int

from common.nn.layers import NORMAL, Dense
from common.nn.params import Params
from common.text.tokenizer import Tokenizer
from shgn_jax.models.hgt import Nodes


@dataclass(frozen=True)
class FeatureConfig:
    width: int
    """The sentence encoder's vectors, or GloVe's, have this width."""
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
        """Returns the last hidden state in each direction, side by side."""
        vectors, lengths = self.words(words), jnp.maximum((words > 0).sum(-1), 1)
        flat, flat_lengths = vectors.reshape(-1, *vectors.shape[2:]), lengths.ravel()
        carries = [
            lstm(flat, seq_lengths=flat_lengths)[0] for lstm in (self.forward, self.backward)
        ]
        return jnp.hstack([hidden for _, hidden in carries]).reshape(*words.shape[:2], -1)


class Initialiser(nn.Module):
    """Takes each type's node features, and returns vectors of the model's width."""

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


_RIDGE = 100.0
# Cross-attention starts as a multiple of the identity: it looks at nodes that resemble the
# decoder's state, and adds a little of them to it.
_CROSS_ATTENTION = {"query": 0.3, "key": 1.0, "value": 1.0, "output": 0.2}


def align(
    params: Params,
    tokenizer: Tokenizer,
    texts: Sequence[str],
    features: Float[np.ndarray, "texts width"],
) -> Params:
    """Returns the first values of `model.aligned_start`. The network and its loss are unchanged.

    From random weights, the path from a node to the token that it names takes thousands of steps
    to learn. These values open that path from the first step.
    """
    flat = flatten_dict(params, sep="/")
    embedding = flat["vocabulary/embedding"]
    identity = np.eye(embedding.shape[1], dtype=np.float32)

    words = {n: tokenizer.encode(text) for n, text in enumerate(texts) if text.isalpha()}
    words = {n: ids for n, ids in words.items() if ids}
    if words:
        kernel, bias = _regress(
            features[list(words)], embedding[[ids[0] for ids in words.values()]]
        )
        flat["initialiser/projection/kernel"], flat["initialiser/projection/bias"] = kernel, bias
    flat["hgt/final/kernel"] = np.concatenate([identity, identity]) / 2

    for layer in (f"decoder/{name}" for name in params["decoder"] if name.startswith("layers_")):
        for name, scale in _CROSS_ATTENTION.items():
            flat[f"{layer}/cross_attention/{name}/kernel"] = scale * identity
        # A plain norm followed by BERT's own equals BERT's own, which the reverse order does not.
        for name in ("scale", "bias"):
            own, new = f"{layer}/self_norm/{name}", f"{layer}/cross_norm/{name}"
            flat[own], flat[new] = flat[new], flat[own]
    return unflatten_dict(flat, sep="/")


def _regress(
    features: Float[np.ndarray, "words features"], embeddings: Float[np.ndarray, "words width"]
) -> tuple[Float[np.ndarray, "features width"], Float[np.ndarray, " width"]]:
    """Returns the dense layer that best takes word features to embeddings, at unit variance."""
    x = np.asarray(jax.nn.standardize(features), np.float64)
    centred, y = x - x.mean(0), embeddings - embeddings.mean(0)
    kernel = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(x.shape[1]), centred.T @ y)
    kernel /= (centred @ kernel).std() or 1.0
    return kernel.astype(np.float32), (-x.mean(0) @ kernel).astype(np.float32)
