"""Extracts events, computes sentence similarities and tokenises, once. `train` does this too.

python -m etrica_jax.prepare --config configs/roc.py --config.data.path=stories.csv
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from common import cli
from common.data.corpus import Corpus
from common.data.examples import Example
from common.data.prepared import Prepared
from common.data.roc import etrica_split
from common.data.sentence_encoder import SentenceEncoder
from common.errors import require
from common.runtime import use_compilation_cache
from common.text.forms import TextForm, join_tokens
from common.text.story import Story
from common.weights.bart import bart_config
from common.weights.checkpoint import Checkpoint
from etrica_jax.codec import ADDED_TOKENS, Codec
from etrica_jax.extraction import plans_of

# Raise this whenever the same stories and settings would give other examples.
_VERSION = 1
_CHUNK = 64  # Stories.


def prepare(config: ConfigDict) -> Prepared:
    """The train and val examples, from the cache if they are there."""
    require_own_config(config)
    use_compilation_cache()
    data = config.data
    corpus = Corpus(data.path, etrica_split)
    splits = corpus.training_splits(data.train_limit, data.eval_limit)
    codec = make_codec(Checkpoint.find(config.model.pretrained), TextForm(data.form))
    sentence_bert = Checkpoint.find(data.sentence_encoder)

    def build(_: Path) -> dict[str, list[Example]]:
        encoder = SentenceEncoder.from_checkpoint(sentence_bert)
        return {name: _examples(stories, codec, encoder) for name, stories in splits.items()}

    tools = [sentence_bert.fingerprint(), codec.tokenizer.to_json(), codec.max_tokens]
    key = [_VERSION, data.form, tools]
    return Prepared.cached("etrica", splits, corpus.record(splits), key, build)


def require_own_config(config: ConfigDict) -> None:
    require("stages" in config, "this is not a config for EtriCA; configs/roc.py is one")


def make_codec(bart: Checkpoint, form: TextForm) -> Codec:
    max_tokens = bart_config(bart).decoder.max_positions
    return Codec(bart.tokenizer().with_special_tokens(ADDED_TOKENS), form, max_tokens)


def _examples(stories: Sequence[Story], codec: Codec, encoder: SentenceEncoder) -> list[Example]:
    def encode(start: int) -> list[Example]:
        chunk = stories[start : start + _CHUNK]
        return list(map(codec.encode, chunk, plans_of(chunk)))

    # The parser needs one core and the encoder only the device, so they run side by side.
    parser, starts = ThreadPoolExecutor(1), range(0, len(stories), _CHUNK)
    try:
        chunks = parser.map(encode, starts)
        vectors = encoder.embed([join_tokens(s) for story in stories for s in story.sentences[1:]])
        progress = tqdm(chunks, "Parsing", len(starts), unit=" chunks", delay=2)
        examples = [example for chunk in progress for example in chunk]
    finally:
        parser.shutdown(cancel_futures=True)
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
