"""Extracts events and their graph, tokenises, and compares sentences."""

from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from common.base.cache import fingerprint
from common.data.corpus import Splits
from common.data.dataset import Part
from common.data.examples import Example
from common.data.sentence_encoder import SentenceEncoder
from common.text.forms import join_tokens
from common.text.story import Story
from common.weights.checkpoint import Checkpoint
from etrica_jax.data.codec import StoryCodec
from etrica_jax.planning.event_graph import EVENT_GRAPH, EventGraph, story_paths
from etrica_jax.planning.extraction import chains_of

# Raise this whenever the same stories and settings would give other examples.
_VERSION = 6


def parts(config: ConfigDict, codec: StoryCodec, wanted: set[str], splits: Splits) -> list[Part]:
    """Returns the parts of the dataset that hold the `wanted` vectors."""

    def tokens(folder: Path, stories: list[Story], train: int) -> list[Example]:
        chains = chains_of(stories)
        paths = story_paths([s.sentences for s in stories[:train]], chains[:train], codec.form)
        (folder / EVENT_GRAPH).write_text(EventGraph.of(paths).to_json())
        return codec.encode_many(stories, [chain[1:] for chain in chains])

    def similarities(folder: Path, stories: list[Story], train: int) -> list[Example]:
        """Compares each story's sentences after the first with one another (equation 14)."""
        encoder = SentenceEncoder.from_checkpoint(sentence_bert)
        vectors = encoder.embed([join_tokens(s) for story in stories for s in story.sentences[1:]])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        ends = np.cumsum([len(story.sentences) - 1 for story in stories])
        return [{"similarities": (own @ own.T).ravel()} for own in np.split(vectors, ends[:-1])]

    # The tokenizer and the form decide how stories are trimmed, too.
    key = [_VERSION, fingerprint(codec.tokenizer.to_json()), vars(codec.form), vars(codec.trimming)]
    found = [Part("tokens", [key, vars(codec.notation), codec.max_tokens], tokens)]
    if "similarities" in wanted:
        sentence_bert = Checkpoint.find(config.data.sentence_encoder)
        sources = {"sentence_encoder": sentence_bert.fingerprint()}
        found.append(Part("similarities", key, similarities, sources))
    return found
