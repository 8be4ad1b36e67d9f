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
from common.data.sentence_encoder import SentenceEncoder
from common.errors import require, require_choice
from common.runtime import use_compilation_cache
from common.text.forms import TextForm, join_tokens
from common.text.story import Story
from common.weights.bart import bart_config
from common.weights.checkpoint import Checkpoint
from etrica_jax.codec import ADDED_TOKENS, Codec
from etrica_jax.corpora import CORPORA
from etrica_jax.extraction import plans_of
from etrica_jax.trimming import Trimming

# Raise this whenever the same stories and settings would give other examples.
_VERSION = 2
_CHUNK = 64  # Stories.


def prepare(config: ConfigDict) -> Prepared:
    """The train and val examples, from the cache if they are there."""
    require_own_config(config)
    use_compilation_cache()
    data, trimming = config.data, make_trimming(config)
    require_choice("data.corpus", data.corpus, CORPORA)
    corpus = Corpus(data.path, CORPORA[data.corpus])
    splits = corpus.training_splits(data.train_limit, data.eval_limit)
    bart, sentence_bert = map(Checkpoint.find, (config.model.pretrained, data.sentence_encoder))
    codec, record = make_codec(bart, TextForm(data.form)), corpus.record(splits)
    record["corpus"] = data.corpus
    record["sha256"] |= {
        "pretrained": bart.fingerprint(),
        "sentence_encoder": sentence_bert.fingerprint(),
    }

    def build(_: Path) -> dict[str, list[Example]]:
        trimmed = {name: trimming.apply(stories, codec, name) for name, stories in splits.items()}
        encoder = SentenceEncoder.from_checkpoint(sentence_bert)
        return {name: _examples(stories, codec, encoder) for name, stories in trimmed.items()}

    return Prepared.cached("etrica", splits, record, [_VERSION, data.form, vars(trimming)], build)


def make_trimming(config: ConfigDict) -> Trimming:
    return Trimming(config.data.max_sentences, config.data.max_tokens)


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
