"""`model.aligned_start`: first values for the new weights that let BERT copy from the graph.

From random weights, the path from a node to the token that it names takes thousands of steps to
learn. These values open that path from the first step. The network and its loss are unchanged.
"""

from collections.abc import Sequence

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float

from common.nn.params import Params
from common.text.tokenizer import Tokenizer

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
    """The dense layer that best takes a word's features to its embedding, at unit variance."""
    x = np.asarray(jax.nn.standardize(features), np.float64)
    centred, y = x - x.mean(0), embeddings - embeddings.mean(0)
    kernel = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(x.shape[1]), centred.T @ y)
    kernel /= (centred @ kernel).std() or 1.0
    return kernel.astype(np.float32), (-x.mean(0) @ kernel).astype(np.float32)
