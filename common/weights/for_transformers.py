"""Writes a model as a folder that `transformers` loads in PyTorch."""

import json
import os
from typing import Any

import numpy as np
import safetensors.numpy

from common.base.outputs import free_folder
from common.nn.decoding import Decoding, SpecialTokens
from common.text.tokenizer import Tokenizer
from common.weights.card import CARD, with_introduction

_INTRODUCTION = """# {name} for stories

It was fine-tuned with storygen-jax to continue a story. It reads and writes text in the `{form}`
form, and the spaces and marks of its input matter:

```python
from transformers import {loader}, AutoTokenizer

folder = "FOLDER_OR_HUB_NAME"
tokenizer = AutoTokenizer.from_pretrained(folder)
model = {loader}.from_pretrained(folder)
source = {source!r}
inputs = tokenizer(source, add_special_tokens=False, return_tensors="pt")
written = model.generate(**inputs)[0{new}]
print(tokenizer.decode(written, skip_special_tokens=True))
```
"""


def write_for_transformers(
    output: str | os.PathLike[str],
    config: dict[str, Any],
    tensors: dict[str, np.ndarray],
    tokenizer: Tokenizer,
    special: SpecialTokens,
    decoding: Decoding,
    *,
    form: str,
    source: str,
    card: str,
) -> str:
    """Writes the folder and returns its path. `card` gets an example that runs `source`."""
    folder = free_folder(output)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.safetensors").write_bytes(safetensors.numpy.save(tensors, {"format": "pt"}))
    (folder / "tokenizer.json").write_text(tokenizer.to_json(), encoding="utf-8")

    marks = {"bos_token": tokenizer.start, "eos_token": tokenizer.end, "pad_token": tokenizer.pad}
    ids, search = {f"{name}_id": x for name, x in marks.items()}, _search(decoding)
    if config.get("is_encoder_decoder"):
        usage = {"loader": "AutoModelForSeq2SeqLM", "source": source, "new": ""}
        ids["decoder_start_token_id"], search["forced_bos_token_id"] = special.prefix
        for limit in search.keys() & {"min_new_tokens", "max_new_tokens"}:
            search[limit] += 1  # There, the forced token counts as a new one.
    else:
        prompt, new = source + tokenizer.spell(special.prefix), ", inputs.input_ids.shape[1] :"
        usage = {"loader": "AutoModelForCausalLM", "source": prompt, "new": new}
    introduction = _INTRODUCTION.format(name=config["model_type"].upper(), form=form, **usage)
    (folder / CARD).write_text(with_introduction(card, introduction), encoding="utf-8")
    records = {
        "tokenizer_config": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            **{name: tokenizer.token_of(x) for name, x in marks.items()},
            "model_max_length": config["max_position_embeddings"],
            "model_input_names": ["input_ids", "attention_mask"],
            "padding_side": "right" if config.get("is_encoder_decoder") else "left",
            "clean_up_tokenization_spaces": False,
        },
        "generation_config": search | ids,
        "config": config | ids,  # Last, so a folder that has it is whole.
    }
    for name, record in records.items():
        (folder / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")
    return str(folder)


def _search(decoding: Decoding) -> dict[str, Any]:
    """Returns only the settings that have an effect, as `transformers` refuses the others."""
    wanted = "do_sample", "num_beams", "no_repeat_ngram_size", "max_new_tokens"
    search = {key: getattr(decoding, key) for key in wanted}
    if decoding.do_sample:  # Even a top_k of 0, as its own default is 50.
        search |= {key: getattr(decoding, key) for key in ("top_p", "temperature", "top_k")}
    if decoding.min_new_tokens:
        search["min_new_tokens"] = decoding.min_new_tokens
    if decoding.num_beams > 1:
        search["length_penalty"] = decoding.length_penalty
    return search
