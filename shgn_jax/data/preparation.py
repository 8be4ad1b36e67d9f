"""Tokenises, builds the graphs and embeds their nodes."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from etils import epath
from ml_collections import ConfigDict

from common import bundled
from common.base.cache import fingerprint, fingerprint_files
from common.base.errors import require, require_choice
from common.data.corpus import Splits
from common.data.dataset import Part
from common.data.examples import Example
from common.data.rows import TABLE
from common.data.sentence_encoder import SentenceEncoder
from common.text.glove import read_glove
from common.text.story import Story
from common.weights.checkpoint import Checkpoint
from shgn_jax.data import arcs
from shgn_jax.data.codec import VECTORS, EndingCodec
from shgn_jax.data.features import GLOVE, TEXTS
from shgn_jax.data.graph_reader import (
    NODE_ENCODERS,
    GraphReader,
    NodeEncoder,
    WordIndexer,
    graph_examples,
    words_of,
)
from shgn_jax.data.triples import WordTriples
from shgn_jax.graphs.knowledge import Knowledge, fingerprint_sources
from shgn_jax.graphs.schema import NODE_TYPES, GraphSettings
from shgn_jax.graphs.story_graph import GraphBuilder

log = logging.getLogger("storygen")

# Raise this whenever the same stories and settings would give other examples.
_VERSION = 3


def parts(config: ConfigDict, codec: EndingCodec, wanted: set[str], splits: Splits) -> list[Part]:
    """Returns the parts of the dataset that hold the target and the `wanted` vectors."""
    spelling = fingerprint(codec.tokenizer.to_json()), vars(codec.form), vars(codec.notation)
    key = [_VERSION, spelling, codec.max_tokens]
    facts = {"context_sentences": sorted({len(story.sentences) - 1 for story in splits["train"]})}

    sources = {}
    if codec.tokenizer.is_word_level and config.data.glove:
        sources["glove"] = fingerprint_files([bundled.resolve(config.data.glove)])

    def part(name: str) -> Part:
        def build(folder: Path, stories: list[Story], train: int) -> list[Example]:
            return [{name: vector} for vector in VECTORS[name](codec, stories)]

        own = Part(name, key, build, sources, facts)
        return _with_triples(own, config, codec) if name == "triples" else own

    require(not wanted >= {"edges", "triples"}, "a model may read graphs or triples, but not both")
    found = [part(name) for name in VECTORS if name in ("target", *wanted)]
    if arcs.HEADS[0] in wanted:
        found.append(Part("arcs", key, lambda folder, stories, train: codec.levels(stories)))
    return [*found, _graphs(config)] if "edges" in wanted else found


def _with_triples(part: Part, config: ConfigDict, codec: EndingCodec) -> Part:
    """Returns the part that also leaves the `WordTriples` which its vectors point into."""

    def build(folder: Path, stories: list[Story], train: int) -> Sequence[Example]:
        sentences = (sentence for story in stories[:train] for sentence in story.sentences)
        knowledge = Knowledge.index(config.data.conceptnet)
        WordTriples.build(knowledge, codec.tokenizer, sentences).save(epath.Path(folder))
        return part.build(folder, stories, train)

    sources = {**part.sources, "conceptnet": fingerprint_sources(config.data.conceptnet)}
    return replace(part, build=build, sources=sources)


def _graphs(config: ConfigDict) -> Part:
    data, settings = config.data, GraphSettings(**config.graph)
    sources = {"node_features": _features_fingerprint(data)}
    knowledge = Knowledge.index(data.conceptnet) if settings.knowledge else None
    if settings.knowledge:
        sources["conceptnet"] = fingerprint_sources(data.conceptnet)

    def build(folder: Path, stories: list[Story], train: int) -> list[Example]:
        builder, contexts = GraphBuilder(settings, knowledge), [s.sentences[:-1] for s in stories]
        if settings.shuffle_knowledge:
            builder = builder.with_donors(contexts[:train])
        examples, texts = graph_examples(list(builder.build(contexts)))
        if settings.knowledge:
            mean = np.mean([len(example["knowledge"]) for example in examples[:train]])
            level = logging.INFO if mean else logging.WARNING
            log.log(level, "Stories have %.1f concepts each", mean)
        encoder: NodeEncoder
        if data.node_features == "lstm":
            # Only words of the training split, as no other word's vector would be trained.
            seen = {int(n) for e in examples[:train] for kind in NODE_TYPES for n in e[kind]}
            words = {word for n in seen for word in words_of(texts[n])}
            vectors = read_glove(bundled.resolve(data.glove), words)
            require(vectors, f"{data.glove}: has none of the stories' words")
            np.save(folder / GLOVE, np.stack(list(vectors.values())))
            encoder = WordIndexer(list(vectors))
        else:
            encoder = SentenceEncoder.from_checkpoint(Checkpoint.find(data.sentence_encoder))
        np.save(folder / TABLE, encoder.embed(texts))
        (folder / TEXTS).write_text(json.dumps(texts))
        GraphReader(builder, encoder).save(epath.Path(folder))
        return examples

    return Part("graphs", [_VERSION, config.graph.to_dict()], build, sources)


def _features_fingerprint(data: ConfigDict) -> str:
    require_choice("data.node_features", data.node_features, NODE_ENCODERS)
    if data.node_features == "sentence_encoder":
        return Checkpoint.find(data.sentence_encoder).fingerprint()
    require(data.glove, "the BiLSTM needs word vectors: pass --config.data.glove=glove.6B.300d.txt")
    require(bundled.resolve(data.glove).is_file(), f"{data.glove}: no such file")
    return fingerprint_files([bundled.resolve(data.glove)])
