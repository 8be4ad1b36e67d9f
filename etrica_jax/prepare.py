"""Extracts events, computes sentence similarities and tokenises, once. `train` does this too.

python -m etrica_jax.prepare --config configs/roc.py --config.data.path=stories.csv
"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from common import cli
from common.cache import cached_folder, fingerprint
from common.data.corpus import Corpus
from common.data.examples import Example
from common.data.prepared import Prepared, write_examples
from common.data.roc import etrica_split
from common.data.sentence_encoder import SentenceEncoder
from common.errors import require
from common.runtime import use_compilation_cache
from common.text.forms import TextForm, join_tokens, learn_casing
from common.text.parser import parser_version
from common.text.story import Story
from common.weights.bart import bart_config
from common.weights.checkpoint import Checkpoint
from etrica_jax.codec import ADDED_TOKENS, Codec
from etrica_jax.extraction import plans_of

log = logging.getLogger("storygen")

# Raise this whenever the same stories and settings would give other examples.
_VERSION = 1


def prepare(config: ConfigDict) -> Prepared:
    """The train and val examples, from the cache if they are there."""
    require("stages" in config, "this is not an EtriCA config; configs/roc.py is one")
    use_compilation_cache()
    data = config.data
    corpus = Corpus(data.path, etrica_split)
    splits = {"train": corpus.read("train", data.train_limit), "val": corpus.read("val", data.eval_limit)}
    record = corpus.record(splits)
    codec = make_codec(Checkpoint.find(config.model.pretrained), TextForm(data.form))
    sentence_bert = Checkpoint.find(data.sentence_encoder)

    def build(folder: Path) -> None:
        log.info("Preparing %d train and %d val stories", len(splits["train"]), len(splits["val"]))
        encoder = SentenceEncoder.from_checkpoint(sentence_bert)
        write_examples(folder, {name: _examples(s, codec, encoder) for name, s in splits.items()})
        casing = learn_casing(s for story in splits["train"] for s in story.sentences)
        (folder / "casing.json").write_text(json.dumps(casing))

    tools = [parser_version(), sentence_bert.fingerprint(), fingerprint(codec.tokenizer.to_json())]
    key = [_VERSION, record["sha256"], data.form, codec.max_tokens, tools]
    return Prepared(cached_folder("etrica", key, build), record)


def make_codec(bart: Checkpoint, form: TextForm) -> Codec:
    max_tokens = bart_config(bart).decoder.max_positions
    return Codec(bart.tokenizer().with_special_tokens(ADDED_TOKENS), form, max_tokens)


def _examples(stories: Sequence[Story], codec: Codec, encoder: SentenceEncoder) -> list[Example]:
    examples = list(map(codec.encode, stories, plans_of(stories)))
    vectors = encoder.embed([join_tokens(s) for story in stories for s in story.sentences[1:]])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    ends = np.cumsum([len(story.sentences) - 1 for story in stories])
    for example, own in zip(examples, np.split(vectors, ends[:-1]), strict=True):
        example["similarities"] = (own @ own.T).ravel()  # Equation 14.
    return examples


def main(argv: cli.Arguments = None) -> None:
    _, config = cli.parse_with_config(cli.make_parser(__doc__), argv)
    print(prepare(config).folder)


if __name__ == "__main__":
    cli.run(main)
