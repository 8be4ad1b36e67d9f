"""Writes a few validation stories with a model that is still training."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from common.data.codec import Codec
from common.data.examples import Split
from common.data.features import Collator
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generate_tokens
from common.inference.reranking import Reranker
from common.nn.decoding import Decoding
from common.nn.model import Model
from common.nn.params import Params
from common.text.story import Story

log = logging.getLogger("storygen")


@dataclass(frozen=True)
class Sampler:
    """Its draws are its own, and the same each time, so that only the weights change the text."""

    codec: Codec
    collator_for: Callable[[Model], Collator]
    decoding: Decoding
    stories: Sequence[Story]
    split: Split
    """Its first examples are those of `stories`."""

    def __call__(self, model: Model, params: Params) -> list[dict[str, str]]:
        """Returns, for each story, what the model was given, what it wrote, and the reference."""
        codec, examples = self.codec, [self.split[n] for n in range(len(self.stories))]
        log.addFilter(_is_an_error)  # An unfinished model's texts are often cut off, or empty.
        try:
            tokens = generate_tokens(
                self.collator_for(model),
                params,
                examples,
                self.decoding,
                seed=0,
                batch_size=DEFAULT_BATCH_SIZE,
                choose=Reranker(codec.decode),
            )
        finally:
            log.removeFilter(_is_an_error)
        samples = []
        for story, example, row in zip(self.stories, examples, tokens, strict=True):
            given, reference = codec.given_and_reference(story, example)
            written = codec.form.to_ordinary(codec.decode(row), list(given.values()))
            samples.append({**given, "Written": written, "Reference": reference})
        return samples


def _is_an_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR
