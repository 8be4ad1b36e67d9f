"""A trained model that ends stories."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from common.base.errors import UserError
from common.data.features import Collator, vectors_read_by
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import Reranker, generate_tokens
from common.inference.writer import Writer
from common.text.story import Story
from shgn_jax.data.codec import Encoding, EndingCodec
from shgn_jax.data.endings import unfinished
from shgn_jax.explanation import explain
from shgn_jax.graphs.drawing import draw
from shgn_jax.models import ARCHITECTURES
from shgn_jax.models.shgn import Shgn

log = logging.getLogger("storygen")

# With these, nearly every context of up to eight sentences meets the same compiled program.
_LEAST_WIDTHS = {"sentence": 16, "edges": 512, "context": 128, "longest_sentence": 32}


class EndingWriter(Writer[EndingCodec]):
    """`generate` and `draw` are public. The rest serves the commands, and may change."""

    task, architectures, codec_class = "shgn", ARCHITECTURES, EndingCodec

    def generate(self, context: str | Sequence[str], **options: Any) -> str:
        """Returns the ending of `context`, which is a text or a list of sentences.

        The options are `raw`, `seed`, and the decoding settings.
        """
        return self.write([unfinished(context)], **options)[0]

    def draw(self, context: str | Sequence[str]) -> str:
        """Returns the graph that the model reads for `context`, as SVG."""
        if self.codec.graph_reader is None:
            raise UserError("this model has no graph, so there is nothing to draw")
        (graph,) = self.codec.graph_reader.builder.build([unfinished(context).sentences[:-1]])
        return draw(graph)

    def write(self, stories: Sequence[Story], *, raw: bool = False, **options: Any) -> list[str]:
        """Returns a new last sentence for each story, as ordinary text or `raw`."""
        tokens = self.write_tokens(self.encode(stories), **options)
        return [self._text(row, story, raw) for row, story in zip(tokens, stories, strict=True)]

    def write_explained(
        self, stories: Sequence[Story], *, raw: bool = False, **options: Any
    ) -> list[dict[str, Any]]:
        """Returns each story's new `ending`, with what SHGN made of its graph."""
        if not (self.codec.graph_reader and isinstance(self.model, Shgn)):
            raise UserError("this model has no graph, so there is nothing to explain")
        examples, _, graphs = encoding = self.encode(stories)
        tokens, special = self.write_tokens(encoding, **options), self.codec.special
        ended = [
            {**example, "target": np.concatenate([special.prefix, row[row != special.pad]])}
            for example, row in zip(examples, tokens, strict=True)
        ]
        batch_size = options.get("batch_size", DEFAULT_BATCH_SIZE)
        explanations = explain(self.collator(encoding), self.params, ended, graphs, batch_size)
        return [
            {"ending": self._text(row, story, raw), **explanation}
            for row, story, explanation in zip(tokens, stories, explanations, strict=True)
        ]

    def encode(self, stories: Sequence[Story]) -> Encoding:
        """Returns all that the model reads of the stories, whose last sentence is the ending."""
        known = self.data["context_sentences"]
        if unusual := [s for s in stories if len(s.sentences) - 1 not in known]:
            log.warning(
                "%d of %d contexts differ from the %s sentences seen in training: %s has %d",
                *(len(unusual), len(stories), " or ".join(map(str, known))),
                *(unusual[0].origin, len(unusual[0].sentences) - 1),
            )
        return self.codec.encode(stories, vectors_read_by(self.model))

    def collator(self, encoding: Encoding) -> Collator:
        return Collator(self.model, self.codec.special, encoding.table)

    def write_tokens(
        self,
        encoding: Encoding,
        *,
        seed: int = 0,
        batch_size: int = DEFAULT_BATCH_SIZE,
        **decoding: Any,
    ) -> np.ndarray:
        """Returns the token ids of a new ending for each example, padded after the end token."""
        settings = self.decoding_for(**decoding)
        given = decoding if self.model.draws_at_start else {**decoding, "seed": seed}
        for message in settings.idle(given):
            log.warning(message)
        return generate_tokens(
            self.collator(encoding),
            self.params,
            encoding.examples,
            settings,
            seed,
            batch_size,
            choose=Reranker(self.codec.decode),
            least_widths=_LEAST_WIDTHS,
        )

    def _text(self, tokens: np.ndarray, story: Story, raw: bool) -> str:
        text = self.codec.decode(tokens)
        return text if raw else self.codec.form.to_ordinary(text, story.sentences[:-1])
