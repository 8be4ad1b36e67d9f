"""Times EtriCA's `train` command at full model size, from raw text, with no network."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import transformers
from tokenizers.implementations import BertWordPieceTokenizer, ByteLevelBPETokenizer

from benchmarks.work import Work
from common.bundled import resolve
from common.text.forms import TextForm
from common.text.readers import read_stories

_PAPERS_STORIES = {"train": 88_344, "val": 4_908}


def measure(work: Work, data: Path | None) -> dict[str, float]:
    """Returns the seconds of each part of the run, and of the whole process.

    An accelerator gets the paper's run, and a CPU four steps of it. The weights are random, the
    cache is empty, and without `data` the stories are invented.
    """
    folder = work.folder / "whole_run"
    folder.mkdir()
    counts = _PAPERS_STORIES
    settings: dict[str, object] = {}
    if work.platform == "cpu":
        counts = {"train": 4 * work.batch_size, "val": work.batch_size}
        settings = {"train.epochs": 1, "data.train_limit": counts["train"]}
        settings["data.eval_limit"] = counts["val"]
    settings |= {
        "data.path": data or _invent_stories(folder / "stories", counts),
        "train.batch_size": work.batch_size,
        **_write_checkpoints(work, folder),
    }
    command = [sys.executable, "-m", "etrica_jax.train", "--config=configs/roc.py"]
    command += [f"--workdir={folder}/run", *(f"--config.{k}={x}" for k, x in settings.items())]
    environment = {**os.environ, "STORYGEN_CACHE": str(folder / "cache"), "HF_HUB_OFFLINE": "1"}
    start = time.perf_counter()
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    whole = time.perf_counter() - start
    if result.returncode:
        raise RuntimeError(f"train failed: {result.stderr[-2000:]}")
    summary = re.findall(r"Took .* s: (.*)", result.stderr)[-1]
    parts = {part: float(seconds) for part, seconds in map(str.split, summary.split(", "))}
    return {**parts, "importing": whole - sum(parts.values()), "whole": whole}


def _sample() -> list[str]:
    stories = read_stories(resolve("@sample/train.tsv"))
    return [sentence for story in stories for sentence in story.sentences]


def _invent_stories(folder: Path, counts: dict[str, int]) -> Path:
    """Each sentence is one of the sample's with two words added, so that few are alike."""
    rng, sentences = np.random.default_rng(0), [sentence.split() for sentence in _sample()]
    words = sorted({word for own in sentences for word in own if word.isalpha() and word.islower()})

    def sentence() -> str:
        own = list(sentences[rng.integers(len(sentences))])
        for _ in range(2):
            own.insert(rng.integers(1, len(own)), words[rng.integers(len(words))])
        return " ".join(own)

    folder.mkdir()
    for split, count in counts.items():
        lines = ("\t".join(sentence() for _ in range(5)) + "\n" for _ in range(count))
        (folder / f"{split}.tsv").write_text("".join(lines))
    return folder


def _write_checkpoints(work: Work, folder: Path) -> dict[str, Path]:
    """Random models whose tokenizers, like the real ones, keep the sample's words whole."""
    transformers.logging.disable_progress_bar()
    bpe, pieces = ByteLevelBPETokenizer(), BertWordPieceTokenizer()
    bpe.train_from_iterator(
        (" " + TextForm("masked").to_corpus(sentence) for sentence in _sample()),
        work.sizes["bart"]["vocab_size"],
        min_frequency=1,
        show_progress=False,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>"],
    )
    pieces.train_from_iterator(
        iter(_sample()), work.sizes["minilm"]["vocab_size"], min_frequency=1, show_progress=False
    )
    for name, kind, tokenizer in (("bart", "bart", bpe), ("minilm", "bert", pieces)):
        config = transformers.AutoConfig.for_model(kind, **work.sizes[name])
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
        definition = json.loads(tokenizer.to_str())
        # Filled up, since EtriCA cuts the model's vocabulary to the tokenizer's.
        unused = range(tokenizer.get_vocab_size(), config.vocab_size)
        definition["model"]["vocab"] |= {f"<unused{number}>": number for number in unused}
        (folder / name / "tokenizer.json").write_text(json.dumps(definition))
    return {"model.pretrained": folder / "bart", "data.sentence_encoder": folder / "minilm"}
