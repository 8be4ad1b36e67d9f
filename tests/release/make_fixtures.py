"""Stores what this version writes, for later ones to open. Run it once for each release:

python -m tests.release.make_fixtures tests/release/v2
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import torch
import transformers

from common.bundled import resolve
from tests.release.outputs import (
    PACKAGES,
    VARIANTS,
    evaluate,
    likelihood,
    losses,
    sources,
    train,
    written,
)
from tests.support import scramble

SETTINGS = {"train.steps": 6, "train.checkpoint_every": 4}
SETTINGS |= {"decoding.min_new_tokens": 6, "decoding.max_new_tokens": 16}


def write_sources(folder):
    torch.manual_seed(0)
    sizes = {"vocab_size": 1000, "max_position_embeddings": 160}
    stack = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    stacks = {f"{side}_{key}": x for side in ("encoder", "decoder") for key, x in stack.items()}
    bart = transformers.BartConfig(d_model=8, **stacks, **sizes)
    bert = transformers.BertConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16, **sizes
    )
    models = transformers.BartForConditionalGeneration(bart), transformers.BertForPreTraining(bert)
    for name, model in zip(("bart", "bert"), models, strict=True):
        scramble(model).save_pretrained(folder / name)
        shutil.copy(resolve(f"@tiny-{name}/tokenizer.json"), folder / name)
    (folder / "stories").mkdir()
    for name, count in (("train", 16), ("val", 4)):
        lines = resolve(f"@sample/{name}.tsv").read_text().splitlines(keepends=True)
        (folder / f"stories/{name}.tsv").write_text("".join(lines[:count]))
    shutil.copy(resolve("@sample/triples.tsv"), folder)


def stop_at_step_5(line):
    if line["step"] == 5:
        raise KeyboardInterrupt


def write_variants(folder):
    for kind, variants in VARIANTS.items():
        for variant in variants:
            settings = SETTINGS | sources(kind, folder) | {"train.steps": 2}
            if variant == "gpt2":
                del settings["model.pretrained"]
            elif variant == "hybrid":
                settings["model.bart"] = folder / "bart"
            elif kind == "shgn":
                settings |= {"model.width": 8, "model.mlp_width": 16, "model.head_width": 4}
            with tempfile.TemporaryDirectory() as run:
                model = folder / "variants" / f"{kind}-{variant}"
                shutil.copytree(train(kind, settings, run, variant), model)
            expected = {"written": written(kind, model), "likelihood": likelihood(kind, model)}
            model.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")


def main(folder):
    write_sources(folder)
    write_variants(folder)
    for kind in PACKAGES:
        with tempfile.TemporaryDirectory() as scratch:
            run, settings = Path(scratch), SETTINGS | sources(kind, folder)
            with contextlib.suppress(KeyboardInterrupt):
                train(kind, settings, run, on_log=stop_at_step_5)
            shutil.copytree(
                run, folder / f"{kind}-run", ignore=shutil.ignore_patterns("tensorboard", ".lock")
            )
            model = shutil.copytree(train(kind, settings, run), folder / f"{kind}-model")
            scores = evaluate(kind, model, folder, output=folder / f"{kind}-scores.json")
            expected = {
                "losses": losses(run),
                "written": written(kind, model),
                "ppl": scores["ppl"],
            }
            (folder / f"{kind}-expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    # No path of this machine stays. Orbax asks only whether its marks are there.
    for file in folder.rglob("commit_success.txt"):
        file.write_text("")
    for file in folder.rglob("*.json"):
        file.write_text(file.read_text().replace(f"{folder}/", ""))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
