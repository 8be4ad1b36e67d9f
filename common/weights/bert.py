"""Reads a BERT or RoBERTa checkpoint."""

import re

import numpy as np

from common.base.errors import UserError, require, require_choice
from common.nn.params import Params, initialise, parameter_shapes
from common.nn.pretrained import SentenceBert, SentenceBertConfig
from common.nn.transformer import ACTIVATIONS, TransformerConfig
from common.weights.checkpoint import Checkpoint
from common.weights.convert import Row, convert, layer_rows, module_rows, pad_vocabulary

_LAYER = {
    "self_attention/query": "attention.self.query",
    "self_attention/key": "attention.self.key",
    "self_attention/value": "attention.self.value",
    "self_attention/output": "attention.output.dense",
    "self_norm": "attention.output.LayerNorm",
    "mlp_in": "intermediate.dense",
    "mlp_out": "output.dense",
    "mlp_norm": "output.LayerNorm",
}
_CROSS_ATTENTION = {
    ours.replace("self_", "cross_"): "cross" + theirs
    for ours, theirs in _LAYER.items()
    if ours.startswith("self_")
}
_RENAMES = ((r"^(bert|roberta)\.", ""), (r"\.gamma$", ".weight"), (r"\.beta$", ".bias"))
_UNUSED = r"key\.bias$|_ids$|^(pooler|cls|lm_head)\."
_POOLINGS = {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}


def bert_stack(checkpoint: Checkpoint) -> TransformerConfig:
    """Returns the sizes and settings of the checkpoint's transformer."""
    given, name = checkpoint.json(), checkpoint.name
    require_choice(f"{name}: model_type", given.get("model_type"), ["bert", "roberta"])
    require_choice(f"{name}: hidden_act", given.get("hidden_act"), ACTIVATIONS)
    try:
        return TransformerConfig(
            width=given["hidden_size"],
            heads=given["num_attention_heads"],
            mlp_width=given["intermediate_size"],
            layers=given["num_hidden_layers"],
            max_positions=given["max_position_embeddings"] - _first_position(checkpoint),
            activation=given["hidden_act"],
            norm_epsilon=given["layer_norm_eps"],
            drop_activations=False,
        )
    except KeyError as key:
        raise UserError(f"{name}: config.json has no {key}") from None


def sentence_bert_config(checkpoint: Checkpoint) -> SentenceBertConfig:
    """Returns the config, with a `sentence-transformers` model's own pooling or else BERT's."""
    stack, pooling, normalize = bert_stack(checkpoint), "pooler", False
    if (checkpoint.folder / "modules.json").is_file():
        modules = {m["type"].rpartition(".")[2]: m["path"] for m in checkpoint.json("modules.json")}
        extra = modules.keys() - {"Transformer", "Pooling", "Normalize"}
        require(not extra, f"{checkpoint.name}: unsupported modules: {', '.join(sorted(extra))}")
        given = checkpoint.json(f"{modules['Pooling']}/config.json")
        flags = [key.removeprefix("pooling_mode_") for key, on in given.items() if on is True]
        mode = given.get("pooling_mode") or "+".join(f for f in flags if f != "include_prompt")
        require_choice(f"{checkpoint.name}: pooling", str(mode), _POOLINGS)
        pooling, normalize = _POOLINGS[mode], "Normalize" in modules
    return SentenceBertConfig(checkpoint.json()["vocab_size"], stack, pooling, normalize)


def sentence_bert_params(checkpoint: Checkpoint, config: SentenceBertConfig) -> Params:
    model = SentenceBert(config)
    if checkpoint.is_random:
        return initialise(model, seed=0)
    tensors = _tensors(checkpoint)
    table = _stack_rows(checkpoint, tensors, "encoder")
    if config.pooling == "pooler":
        table += module_rows("pooler", "pooler.dense")
    return convert(checkpoint.name, tensors, table, parameter_shapes(model), _UNUSED)


def bert_decoder_params(checkpoint: Checkpoint, shapes: Params) -> Params:
    """Returns a `vocabulary`, `decoder` and `head`, with cross-attention only if it is stored."""
    if checkpoint.is_random:
        return {}
    tensors = _tensors(checkpoint)
    table: list[Row] = [
        *_stack_rows(checkpoint, tensors, "decoder"),
        *module_rows("head/dense", "cls.predictions.transform.dense"),
        *module_rows("head/norm", "cls.predictions.transform.LayerNorm"),
        ("vocabulary/bias", "cls.predictions.bias", pad_vocabulary),
    ]
    if checkpoint.json().get("add_cross_attention"):
        layers = bert_stack(checkpoint).layers
        table += layer_rows("decoder", "encoder.layer", layers, _CROSS_ATTENTION)
    return convert(checkpoint.name, tensors, table, shapes, _UNUSED)


def _first_position(checkpoint: Checkpoint) -> int:
    given = checkpoint.json()
    return given["pad_token_id"] + 1 if given["model_type"] == "roberta" else 0


def _tensors(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    tensors = {}
    for name, tensor in checkpoint.tensors().items():
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        tensors[name] = tensor
    return tensors


def _stack_rows(checkpoint: Checkpoint, tensors: dict[str, np.ndarray], ours: str) -> list[Row]:
    types = "embeddings.token_type_embeddings.weight"
    require(types in tensors, f"{checkpoint.name}: tensors are missing: {types}")
    # Every token is of the first type, so that type's embedding folds into the positions.
    first_type, start = tensors.pop(types)[0].astype(np.float32), _first_position(checkpoint)
    positions = "embeddings.position_embeddings.weight"
    return [
        ("vocabulary/embedding", "embeddings.word_embeddings.weight", pad_vocabulary),
        (f"{ours}/positions", positions, lambda x: x[start:] + first_type),
        *module_rows(f"{ours}/norm", "embeddings.LayerNorm"),
        *layer_rows(ours, "encoder.layer", bert_stack(checkpoint).layers, _LAYER),
    ]
