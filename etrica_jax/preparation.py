"""Extracts events and their graph, compares sentences and tokenises."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict

from common.base.errors import require, require_choice
from common.base.runtime import use_compilation_cache
from common.data.corpus import Corpus
from common.data.examples import Example
from common.data.prepared import Prepared
from common.data.sentence_encoder import SentenceEncoder
from common.text.forms import TextForm, join_tokens
from common.text.story import Story
from common.weights.bart import bart_config
from common.weights.checkpoint import Checkpoint
from etrica_jax.codec import ADDED_TOKENS, SEPARATOR, Codec, Notation
from etrica_jax.corpora import CORPORA
from etrica_jax.event_graph import EVENT_GRAPH, EventGraph, story_paths
from etrica_jax.extraction import chains_of
from etrica_jax.trimming import Trimming

# Raise this whenever the same stories and settings would give other examples.
_VERSION = 5


def prepare(config: ConfigDict) -> Prepared:
    """The train and val examples, from the cache if they are there."""
    require_own_config(config)
    use_compilation_cache()
    data, trimming = config.data, make_trimming(config)
    require_choice("data.corpus", data.corpus, CORPORA)
    corpus = Corpus.configured(data, CORPORA[data.corpus])
    splits = corpus.training_splits(data.train_limit, data.eval_limit)
    bart, sentence_bert = map(Checkpoint.find, (config.model.pretrained, data.sentence_encoder))
    codec, record = make_codec(config, make_form(config)), corpus.record(splits)
    record["corpus"] = data.corpus
    if codec.form.respells:
        record["respelled"] = True
    record["sha256"] |= {
        "pretrained": bart.fingerprint(),
        "sentence_encoder": sentence_bert.fingerprint(),
    }

    def build(folder: Path) -> dict[str, list[Example]]:
        train, val = (trimming.apply(splits[name], codec, name) for name in ("train", "val"))
        stories = [*train, *val]
        with ThreadPoolExecutor(1) as thread:
            # An accelerator embeds while the cores parse. On a CPU each step needs them all.
            run = map if jax.default_backend() == "cpu" else thread.map
            embedding = run(_similarities, [stories], [sentence_bert])
            chains = chains_of(stories)
            examples = codec.encode_many(stories, [chain[1:] for chain in chains])
            paths = story_paths([s.sentences for s in train], chains[: len(train)], codec.form)
            (folder / EVENT_GRAPH).write_text(EventGraph.of(paths).to_json())
            for example, similarities in zip(examples, next(embedding), strict=True):
                example["similarities"] = similarities
        return {"train": examples[: len(train)], "val": examples[len(train) :]}

    key = [_VERSION, data.form, codec.form.respells, vars(trimming), vars(codec.notation)]
    return Prepared.cached("etrica", splits, record, key, build)


def make_form(config: ConfigDict) -> TextForm:
    return TextForm(config.data.form, respells=config.data.corpus == "wp")


def make_trimming(config: ConfigDict) -> Trimming:
    return Trimming(config.data.max_sentences, config.data.max_tokens)


def require_own_config(config: ConfigDict) -> None:
    require("stages" in config, "this is not a config for EtriCA; configs/roc.py is one")


def make_codec(config: ConfigDict, form: TextForm) -> Codec:
    bart = Checkpoint.find(config.model.pretrained)
    tokenizer = bart.tokenizer().with_special_tokens(ADDED_TOKENS)
    # HINT reads a sentence's place in the story at a second token after it.
    notation = Notation((SEPARATOR, "<s>")) if config.model.order_weight else Notation()
    return Codec(tokenizer, form, bart_config(bart).decoder.max_positions, notation)


def _similarities(
    stories: Sequence[Story], sentence_bert: Checkpoint
) -> list[Float[np.ndarray, " pairs"]]:
    """Compares each story's sentences after the first with one another (equation 14)."""
    encoder = SentenceEncoder.from_checkpoint(sentence_bert)
    vectors = encoder.embed([join_tokens(s) for story in stories for s in story.sentences[1:]])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    ends = np.cumsum([len(story.sentences) - 1 for story in stories])
    return [(own @ own.T).ravel() for own in np.split(vectors, ends[:-1])]
