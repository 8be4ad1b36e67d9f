"""Writes plain BART as a folder that `transformers` loads in PyTorch."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.numpy

from common.base.errors import require
from common.nn.bart import BartConfig
from common.nn.decoding import Decoding
from common.nn.params import Params
from common.text.tokenizer import Tokenizer
from common.weights.bart import bart_tensors
from common.weights.card import CARD, with_introduction
from common.weights.export import Export

NOT_PLAIN_BART = "only the bart variant has a form that transformers can load"

_INTRODUCTION = """# BART for stories

{purpose} It was fine-tuned with storygen-jax. It reads and writes
text in the `{form}` form, and the spaces and marks of its input matter:

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

folder = "FOLDER_OR_HUB_NAME"
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
source = {source!r}
inputs = tokenizer(source, add_special_tokens=False, return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True))
```
"""


def write_for_transformers(
    export: Export, config: BartConfig, params: Params, output: str | os.PathLike[str], **about: str
) -> str:
    """`about` fills in the card's introduction."""
    folder, tokenizer = Path(output).expanduser(), export.tokenizer(config.vocab_size)
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    require(is_free, f"{output}: exists already; name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    weights = safetensors.numpy.save(bart_tensors(params, config), {"format": "pt"})
    (folder / "model.safetensors").write_bytes(weights)
    (folder / "tokenizer.json").write_text(tokenizer.to_json(), encoding="utf-8")
    card = (export.folder / CARD).read_text() if (export.folder / CARD).exists() else ""
    introduction = _INTRODUCTION.format(**about)
    (folder / CARD).write_text(with_introduction(card, introduction), encoding="utf-8")
    records = {
        "tokenizer_config": _tokenizer_config(config),
        "generation_config": _generation_config(export.setting("decoding", Decoding), tokenizer),
        "config": _model_config(config, tokenizer),  # Last, so a folder that has it is whole.
    }
    for name, record in records.items():
        (folder / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")
    return str(folder)


def _model_config(config: BartConfig, tokenizer: Tokenizer) -> dict[str, Any]:
    decoder = config.decoder
    record = {
        "architectures": ["BartForConditionalGeneration"],
        "model_type": "bart",
        "vocab_size": config.vocab_size,
        "d_model": decoder.width,
        "max_position_embeddings": decoder.max_positions,
        "activation_function": decoder.activation,
        "scale_embedding": decoder.embedding_scale != 1,
        **dict.fromkeys(["dropout", "attention_dropout", "activation_dropout"], decoder.dropout),
    }
    for side, stack in (("encoder", config.encoder), ("decoder", decoder)):
        record[f"{side}_layers"] = stack.layers
        record[f"{side}_attention_heads"] = stack.heads
        record[f"{side}_ffn_dim"] = stack.mlp_width
    return record | _token_ids(tokenizer)


def _generation_config(decoding: Decoding, tokenizer: Tokenizer) -> dict[str, Any]:
    wanted = ["do_sample", "num_beams", "no_repeat_ngram_size"]
    wanted += ["top_p", "temperature"] * decoding.do_sample
    wanted += ["length_penalty"] * (decoding.num_beams > 1)
    record = {key: asdict(decoding)[key] for key in wanted} | _token_ids(tokenizer)
    if decoding.do_sample:
        record["top_k"] = 0  # By default it would also keep only 50 tokens.
    # There, the forced first token counts as a new one.
    first = {"forced_bos_token_id": tokenizer.start, "max_new_tokens": decoding.max_new_tokens + 1}
    return record | first


def _token_ids(tokenizer: Tokenizer) -> dict[str, int]:
    return {
        "bos_token_id": tokenizer.start,
        "eos_token_id": tokenizer.end,
        "pad_token_id": tokenizer.pad,
        "decoder_start_token_id": tokenizer.end,
    }


def _tokenizer_config(config: BartConfig) -> dict[str, Any]:
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "pad_token": "<pad>",
        "model_max_length": config.encoder.max_positions,
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
    }
