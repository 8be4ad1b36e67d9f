"""Builds the graphs, embeds their nodes and tokenises."""

import json
import logging
from pathlib import Path

import numpy as np
from etils import epath
from ml_collections import ConfigDict

from common import bundled
from common.base.cache import fingerprint_files
from common.base.errors import require, require_choice
from common.base.runtime import use_compilation_cache
from common.data.corpus import Corpus, Splits, require_two_sentences
from common.data.examples import Example
from common.data.prepared import Prepared
from common.data.roc import shgn_split
from common.data.sentence_encoder import SentenceEncoder
from common.text.forms import TextForm
from common.text.glove import read_glove
from common.weights.bart import bart_config
from common.weights.bert import bert_stack
from common.weights.checkpoint import Checkpoint
from shgn_jax.codec import Codec, NodeTexts
from shgn_jax.features import NODE_ENCODERS, NodeEncoder, WordIndexer, words_of
from shgn_jax.knowledge import Knowledge, fingerprint_sources
from shgn_jax.reader import GraphReader
from shgn_jax.schema import NODE_TYPES, GraphSettings
from shgn_jax.story_graph import GraphBuilder

log = logging.getLogger("storygen")

# Raise this whenever the same stories and settings would give other examples.
_VERSION = 3

# Beside the examples, a prepared folder with graphs holds a `GraphReader` and these.
TABLE, TEXTS, GLOVE = "features.npy", "texts.json", "glove.npy"


def prepare(config: ConfigDict) -> Prepared:
    """The train and val examples, from the cache if they are there."""
    require_own_config(config)
    use_compilation_cache()
    data, settings = config.data, GraphSettings(**config.graph)
    corpus = Corpus.configured(data, shgn_split)
    splits = corpus.training_splits(data.train_limit, data.eval_limit)
    require_two_sentences([*splits["train"], *splits["val"]])
    record = corpus.record(splits)
    record["sha256"]["pretrained"] = find_backbone(config).fingerprint()
    record["context_sentences"] = sorted({len(story.sentences) - 1 for story in splits["train"]})
    codec = make_codec(config, TextForm(data.form))
    builder = None
    if config.model.use_graph:
        record["sha256"]["node_features"] = _features_fingerprint(data)
        builder = GraphBuilder(
            settings, Knowledge.index(data.conceptnet) if settings.knowledge else None
        )
        if builder.knowledge is not None:
            record["sha256"]["conceptnet"] = fingerprint_sources(data.conceptnet)

    def build(folder: Path) -> dict[str, list[Example]]:
        if builder:
            return _with_graphs(folder, splits, codec, builder, data)
        return {name: codec.encode(stories, None, NodeTexts()) for name, stories in splits.items()}

    key = [_VERSION, data.form, config.graph.to_dict()]
    return Prepared.cached("shgn", splits, record, key, build)


def find_backbone(config: ConfigDict) -> Checkpoint:
    require_choice("model.backbone", config.model.backbone, ("bert", "bart"))
    return Checkpoint.find(config.model[config.model.backbone])


def require_own_config(config: ConfigDict) -> None:
    require("graph" in config, "this is not a config for SHGN; configs/shgn_roc.py is one")


def make_codec(config: ConfigDict, form: TextForm) -> Codec:
    checkpoint, is_bart = find_backbone(config), config.model.backbone == "bart"
    require(is_bart or form.name == "lower", "with model.backbone=bert, data.form must be lower")
    decoder = bart_config(checkpoint).decoder if is_bart else bert_stack(checkpoint)
    return Codec(checkpoint.tokenizer(), form, decoder.max_positions, is_bart)


def _features_fingerprint(data: ConfigDict) -> str:
    require_choice("data.node_features", data.node_features, NODE_ENCODERS)
    if data.node_features == "sentence_encoder":
        return Checkpoint.find(data.sentence_encoder).fingerprint()
    require(data.glove, "the BiLSTM needs word vectors: pass --config.data.glove=glove.6B.300d.txt")
    require(bundled.resolve(data.glove).is_file(), f"{data.glove}: no such file")
    return fingerprint_files([bundled.resolve(data.glove)])


def _with_graphs(
    folder: Path, splits: Splits, codec: Codec, builder: GraphBuilder, data: ConfigDict
) -> dict[str, list[Example]]:
    stories, cut = [*splits["train"], *splits["val"]], len(splits["train"])
    contexts = [story.sentences[:-1] for story in stories]
    if builder.settings.shuffle_knowledge:
        builder = builder.with_donors(contexts[:cut])
    nodes = NodeTexts()
    encoded = codec.encode(stories, list(builder.build(contexts)), nodes)
    examples = {"train": encoded[:cut], "val": encoded[cut:]}
    if builder.settings.knowledge:
        mean = np.mean([len(example["knowledge"]) for example in examples["train"]])
        log.log(logging.INFO if mean else logging.WARNING, "Stories have %.1f concepts each", mean)
    encoder: NodeEncoder
    if data.node_features == "lstm":
        # Only words of the training split, as no other word's vector would be trained.
        seen = {int(n) for e in examples["train"] for kind in NODE_TYPES for n in e[kind]}
        texts = nodes.texts
        vectors = read_glove(
            bundled.resolve(data.glove), {w for n in seen for w in words_of(texts[n])}
        )
        require(vectors, f"{data.glove}: has none of the stories' words")
        np.save(folder / GLOVE, np.stack(list(vectors.values())))
        encoder = WordIndexer(list(vectors))
    else:
        encoder = SentenceEncoder.from_checkpoint(Checkpoint.find(data.sentence_encoder))
    np.save(folder / TABLE, encoder.embed(nodes.texts))
    (folder / TEXTS).write_text(json.dumps(nodes.texts))
    GraphReader(builder, encoder).save(epath.Path(folder))
    return examples
