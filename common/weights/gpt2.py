"""Converts between a GPT-2 checkpoint and our parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict

from common.base.errors import UserError, require, require_choice
from common.nn.params import Params
from common.nn.transformer import ACTIVATIONS, TransformerConfig
from common.weights.checkpoint import Checkpoint
from common.weights.convert import Row, convert, module_rows, pad_vocabulary, unchanged

_USUAL = {"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False}
_DENSE = {"self_attention/output": "attn.c_proj", "mlp_in": "mlp.c_fc", "mlp_out": "mlp.c_proj"}
_UNUSED = r"\.attn\.(masked_)?bias$|^lm_head\."  # The causal mask, and a copy of the embeddings.


def gpt2_stack(checkpoint: Checkpoint) -> TransformerConfig:
    """Returns the sizes and settings of the checkpoint's transformer."""
    given, name = checkpoint.json(), checkpoint.name
    require_choice(f"{name}: model_type", given.get("model_type"), ["gpt2"])
    activation = given.get("activation_function", "gelu_new")
    require_choice(f"{name}: activation_function", activation, ACTIVATIONS)
    for key, usual in {**_USUAL, "tie_word_embeddings": True}.items():
        require(given.get(key, usual) == usual, f"{name}: its {key} must be {usual}")
    try:
        return TransformerConfig(
            width=given["n_embd"],
            heads=given["n_head"],
            mlp_width=given.get("n_inner") or 4 * given["n_embd"],
            layers=given["n_layer"],
            max_positions=given["n_positions"],
            activation=activation,
            norm_epsilon=given.get("layer_norm_epsilon", 1e-5),
            drop_activations=False,
            pre_norm=True,
        )
    except KeyError as key:
        raise UserError(f"{name}: config.json has no {key}") from None


def gpt2_params(checkpoint: Checkpoint, shapes: Params) -> Params:
    """Returns the checkpoint's `vocabulary` and `decoder`, which must have these shapes."""
    tensors = {name.removeprefix("transformer."): x for name, x in checkpoint.tensors().items()}
    table = list(_table(gpt2_stack(checkpoint).layers))
    return convert(checkpoint.name, tensors, table, shapes, _UNUSED)


def gpt2_for_transformers(
    stack: TransformerConfig, vocab_size: int, params: Params
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Returns the settings and the tensors of `GPT2LMHeadModel`."""
    settings = {
        "architectures": ["GPT2LMHeadModel"],
        "model_type": "gpt2",
        "vocab_size": vocab_size,
        "n_embd": stack.width,
        "n_head": stack.heads,
        "n_inner": stack.mlp_width,
        "n_layer": stack.layers,
        "n_positions": stack.max_positions,
        "max_position_embeddings": stack.max_positions,
        "activation_function": stack.activation,
        "layer_norm_epsilon": stack.norm_epsilon,
        **dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], stack.dropout),
    }
    flat = flatten_dict(params, sep="/")
    flat["vocabulary/embedding"] = flat["vocabulary/embedding"][:vocab_size]
    parts: dict[str, list[np.ndarray]] = {}
    for ours, theirs, _ in _table(stack.layers):
        own = parts.setdefault(f"transformer.{theirs}", [])
        own.append(np.asarray(flat[ours]))
        if ours.endswith("query/bias"):  # The keys' comes next, and has no effect.
            own.append(np.zeros_like(own[0]))
    return settings, {name: np.concatenate(own, axis=-1) for name, own in parts.items()}


def _table(layers: int) -> Iterator[Row]:
    """Yields the rows. GPT-2's kernels lie as ours do, with query, key and value side by side."""
    yield "vocabulary/embedding", "wte.weight", pad_vocabulary
    yield "decoder/positions", "wpe.weight", unchanged
    yield from module_rows("decoder/norm", "ln_f")
    for layer in range(layers):
        ours, theirs = f"decoder/layers_{layer}", f"h.{layer}"
        yield from module_rows(f"{ours}/self_norm", f"{theirs}.ln_1")
        yield from module_rows(f"{ours}/mlp_norm", f"{theirs}.ln_2")
        for our_part, their_part in (("kernel", "weight"), ("bias", "bias")):
            for own, other in _DENSE.items():
                yield f"{ours}/{own}/{our_part}", f"{theirs}.{other}.{their_part}", unchanged
            for place, own in enumerate(("query", "key", "value")):
                if (own, our_part) != ("key", "bias"):
                    path = f"{ours}/self_attention/{own}/{our_part}"
                    yield path, f"{theirs}.attn.c_attn.{their_part}", _third(place)


def _third(place: int) -> Any:
    return lambda tensor: np.array_split(tensor, 3, axis=-1)[place]
