"""Converts between a BART checkpoint and our parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict

from common.base.errors import UserError, require, require_choice
from common.nn.params import Params, initialise, parameter_shapes
from common.nn.pretrained import Bart, BartConfig
from common.nn.transformer import ACTIVATIONS, TransformerConfig
from common.weights.checkpoint import Checkpoint
from common.weights.convert import (
    Row,
    Tensors,
    convert,
    layer_rows,
    module_rows,
    pad_vocabulary,
    resize_vocabulary,
)

_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
_ENCODER_LAYER = {
    **{f"self_attention/{ours}": f"self_attn.{theirs}" for ours, theirs in _PROJECTIONS.items()},
    "self_norm": "self_attn_layer_norm",
    "mlp_in": "fc1",
    "mlp_out": "fc2",
    "mlp_norm": "final_layer_norm",
}
_DECODER_LAYER = {
    **_ENCODER_LAYER,
    **{f"cross_attention/{o}": f"encoder_attn.{t}" for o, t in _PROJECTIONS.items()},
    "cross_norm": "encoder_attn_layer_norm",
}
_STACKS = {"encoder": "encoder", "decoder": "decoder"}
_FIRST_POSITION = 2  # Its row in BART's table.
_UNUSED = r"k_proj\.bias$|coder\.version$"


def bart_config(checkpoint: Checkpoint) -> BartConfig:
    given = checkpoint.json()
    require_choice(f"{checkpoint.name}: model_type", given.get("model_type"), ["bart"])
    activation = given.get("activation_function", "gelu")
    require_choice(f"{checkpoint.name}: activation_function", activation, ACTIVATIONS)

    def stack(side: str) -> TransformerConfig:
        return TransformerConfig(
            width=given["d_model"],
            heads=given[f"{side}_attention_heads"],
            mlp_width=given[f"{side}_ffn_dim"],
            layers=given[f"{side}_layers"],
            max_positions=given["max_position_embeddings"],
            activation=activation,
            embedding_scale=given["d_model"] ** 0.5 if given.get("scale_embedding") else 1.0,
        )

    try:
        return BartConfig(given["vocab_size"], stack("encoder"), stack("decoder"))
    except KeyError as key:
        raise UserError(f"{checkpoint.name}: config.json has no {key}") from None


def bart_params(checkpoint: Checkpoint) -> Params:
    """Returns the checkpoint's `vocabulary`, `encoder` and `decoder`."""
    config = bart_config(checkpoint)
    if checkpoint.is_random:
        return initialise(Bart(config), seed=0)
    return convert_bart(checkpoint.name, checkpoint.tensors(), config)


def resized_bart_params(name: str, vocab_size: int, seed: int) -> Params:
    """Returns the named checkpoint's parameters, with embeddings for the added tokens too."""
    checkpoint = Checkpoint.find(name)
    return resize_vocabulary(bart_params(checkpoint), len(checkpoint.tokenizer()), vocab_size, seed)


def convert_bart(source: str, tensors: Tensors, config: BartConfig) -> Params:
    """Returns our parameters for BART's tensors. `source` names them in errors."""
    return convert_stacks(source, tensors, config, parameter_shapes(Bart(config)), _STACKS)


def convert_stacks(
    source: str, tensors: Tensors, config: BartConfig, shapes: Params, stacks: Mapping[str, str]
) -> Params:
    """Returns the parameters of any number of BART's encoders and decoders, and one vocabulary.

    `stacks` maps each of our names, which ends in `encoder` or `decoder`, to the checkpoint's.
    """
    tensors = {name.removeprefix("model."): tensor for name, tensor in tensors.items()}
    tensors.setdefault("final_logits_bias", np.zeros(config.vocab_size, np.float32))
    # One matrix, which a checkpoint may store under any of these names.
    owners = "shared", "lm_head", *(f"{stack}.embed_tokens" for stack in stacks.values())
    copies = [tensors.pop(f"{owner}.weight") for owner in owners if f"{owner}.weight" in tensors]
    if copies:
        tied = all(np.array_equal(copy, copies[0]) for copy in copies[1:])
        require(tied, f"{source}: its input and output embeddings differ; they must be tied")
        tensors["shared.weight"] = copies[0]
    return convert(source, tensors, _table(config, stacks), shapes, _UNUSED)


def bart_for_transformers(
    config: BartConfig, params: Params
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Returns the settings and the tensors of `BartForConditionalGeneration`."""
    decoder = config.decoder
    settings = {
        "architectures": ["BartForConditionalGeneration"],
        "model_type": "bart",
        "is_encoder_decoder": True,
        "vocab_size": config.vocab_size,
        "d_model": decoder.width,
        "max_position_embeddings": decoder.max_positions,
        "activation_function": decoder.activation,
        "scale_embedding": decoder.embedding_scale != 1,
        **dict.fromkeys(["dropout", "attention_dropout", "activation_dropout"], decoder.dropout),
    }
    for side, stack in (("encoder", config.encoder), ("decoder", decoder)):
        settings[f"{side}_layers"] = stack.layers
        settings[f"{side}_attention_heads"] = stack.heads
        settings[f"{side}_ffn_dim"] = stack.mlp_width
    flat = flatten_dict(params, sep="/")
    tensors = {}
    for ours, theirs, _ in _table(config, _STACKS):
        tensor, name = np.asarray(flat[ours]), f"model.{theirs}"
        if ours == "vocabulary/bias":
            tensors[theirs] = tensor[None, : config.vocab_size]
        elif ours == "vocabulary/embedding":
            tensors[name] = tensor[: config.vocab_size]
        elif ours.endswith("positions"):
            tensors[name] = np.pad(tensor, [(_FIRST_POSITION, 0), (0, 0)])
        else:
            tensors[name] = np.ascontiguousarray(tensor.T)
        if ours.endswith("key/kernel"):
            tensors[name.replace("weight", "bias")] = np.zeros_like(tensor[0])
    return settings, tensors


def _table(config: BartConfig, stacks: Mapping[str, str]) -> list[Row]:
    table: list[Row] = [
        ("vocabulary/embedding", "shared.weight", pad_vocabulary),
        ("vocabulary/bias", "final_logits_bias", lambda bias: pad_vocabulary(bias.ravel())),
    ]
    for ours, theirs in stacks.items():
        if ours.endswith("encoder"):
            stack, modules = config.encoder, _ENCODER_LAYER
        else:
            stack, modules = config.decoder, _DECODER_LAYER
        positions = f"{theirs}.embed_positions.weight"
        table.append((f"{ours}/positions", positions, lambda x: x[_FIRST_POSITION:]))
        table += module_rows(f"{ours}/norm", f"{theirs}.layernorm_embedding")
        table += layer_rows(ours, f"{theirs}.layers", stack.layers, modules)
    return table
