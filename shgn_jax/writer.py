"""A trained SHGN, with all that it needs to turn text into text."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from etils import epath

from common.base.errors import UserError, require
from common.base.runtime import inference_dtype, use_compilation_cache
from common.base.sharding import Placement
from common.data.examples import Example
from common.data.sentence_encoder import SentenceEncoder
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import FEW_STORIES, generate_tokens
from common.inference.reranking import Reranker
from common.nn.decoding import Decoding
from common.nn.params import Params
from common.text.forms import TextForm
from common.text.story import Story
from common.weights.export import Export, write_export
from shgn_jax.data.codec import Codec, NodeTexts
from shgn_jax.data.endings import unfinished
from shgn_jax.data.graph_reader import GraphReader
from shgn_jax.explanation import explain
from shgn_jax.graphs.drawing import draw
from shgn_jax.graphs.story_graph import StoryGraph
from shgn_jax.models.shgn import Shgn, ShgnConfig
from shgn_jax.task import ShgnTask

log = logging.getLogger("storygen")

# With these, nearly every context of up to eight sentences meets the same compiled program.
_LEAST_WIDTHS = {"sentence": 16, "edges": 512, "context": 128}


class Encoding(NamedTuple):
    task: ShgnTask
    examples: list[Example]
    graphs: list[StoryGraph] | None


@dataclass(frozen=True, repr=False)
class EndingWriter:
    """`generate` and `draw` are public. The rest serves the commands, and may change."""

    model: Shgn
    params: Params
    codec: Codec
    reader: GraphReader | None
    decoding: Decoding
    data: dict[str, Any]
    """The stories that it was trained on, by path and by hash."""

    @classmethod
    def load(cls, path: str | os.PathLike[str], precision: str = "auto") -> "EndingWriter":
        use_compilation_cache()
        export = Export.open(path, "shgn")
        config = export.setting("model", ShgnConfig)
        model = Shgn(config, inference_dtype(precision))
        tokenizer = export.tokenizer(config.vocab_size)
        form, reads_text = export.setting("text", TextForm), config.text_encoder is not None
        codec = Codec(tokenizer, form, config.decoder.max_positions, reads_text)
        reader = GraphReader.load(export.folder) if config.graph else None
        decoding = export.setting("decoding", Decoding)
        params = Placement().replicate(export.params(model))
        return cls(model, params, codec, reader, decoding, export.data)

    def save(self, folder: epath.Path) -> None:
        others = self.reader.save(folder) if self.reader else []
        settings = {
            "model": asdict(self.model.config),
            "decoding": asdict(self.decoding),
            "data": self.data,
            "text": asdict(self.codec.form),
        }
        write_export(folder, "shgn", settings, self.params, self.codec.tokenizer, others)

    def generate(self, context: str | Sequence[str], **options: Any) -> str:
        """The ending of `context`, which is a text or a list of sentences.

        The options are `raw`, `seed`, and the decoding settings.
        """
        return self.write([unfinished(context)], **options)[0]

    def draw(self, context: str | Sequence[str]) -> str:
        """The graph that the model reads for `context`, as SVG."""
        if self.reader is None:
            raise UserError("this model has no graph, so there is nothing to draw")
        (graph,) = self.reader.builder.build([unfinished(context).sentences[:-1]])
        return draw(graph)

    def write(self, stories: Sequence[Story], *, raw: bool = False, **options: Any) -> list[str]:
        """A new last sentence for each story: in ordinary text, or `raw` in the corpus' form."""
        tokens = self.write_tokens(self.encode(stories), **options)
        return [self._text(row, story, raw) for row, story in zip(tokens, stories, strict=True)]

    def write_explained(
        self, stories: Sequence[Story], *, raw: bool = False, **options: Any
    ) -> list[dict[str, Any]]:
        require(self.reader, "this model has no graph, so there is nothing to explain")
        task, examples, graphs = encoding = self.encode(stories)
        tokens, special = self.write_tokens(encoding, **options), self.codec.special
        ended = [
            {**example, "target": np.concatenate([special.prefix, row[row != special.pad]])}
            for example, row in zip(examples, tokens, strict=True)
        ]
        batch_size = options.get("batch_size", DEFAULT_BATCH_SIZE)
        explanations = explain(task, self.params, ended, graphs or [], batch_size)
        return [
            {"ending": self._text(row, story, raw), **explanation}
            for row, story, explanation in zip(tokens, stories, explanations, strict=True)
        ]

    def encode(self, stories: Sequence[Story]) -> Encoding:
        """Each story's last sentence is its ending; the graph comes from those before."""
        contexts = [story.sentences[:-1] for story in stories]
        known = self.data["context_sentences"]
        if unusual := [s for s in stories if len(s.sentences) - 1 not in known]:
            log.warning(
                "%d of %d contexts differ from the %s sentences seen in training: %s has %d",
                *(len(unusual), len(stories), " or ".join(map(str, known))),
                *(unusual[0].origin, len(unusual[0].sentences) - 1),
            )
        self._warn_of_lost_case(stories)
        nodes = NodeTexts()
        graphs = list(self.reader.builder.build(contexts)) if self.reader else None
        examples = self.codec.encode(stories, graphs, nodes)
        table = self._features(nodes.texts, len(stories))
        return Encoding(ShgnTask(self.model, self.codec.special, table), examples, graphs)

    def write_tokens(
        self,
        encoding: Encoding,
        *,
        seed: int = 0,
        batch_size: int = DEFAULT_BATCH_SIZE,
        **decoding: Any,
    ) -> np.ndarray:
        settings, (task, examples, _) = self.decoding_for(**decoding), encoding
        for message in settings.idle({**decoding, "seed": seed}):
            log.warning(message)
        choose = Reranker(self.codec.tokenizer.decode)
        return generate_tokens(
            task, self.params, examples, settings, seed, batch_size, None, choose, _LEAST_WIDTHS
        )

    def decoding_for(self, **options: Any) -> Decoding:
        """Returns the settings with these options."""
        settings = self.decoding.override(**options)
        self.codec.special.require_room(settings.max_new_tokens, self.codec.max_tokens)
        return settings

    def _warn_of_lost_case(self, stories: Sequence[Story]) -> None:
        if not self.reader or self.reader.builder.settings.lower_case:
            return
        uncased = [story for story in stories if " ".join(story.sentences[:-1]).islower()]
        # A model whose training stories had no capitals either has lost nothing.
        if uncased and not "".join(self.codec.form.casing.values()).islower():
            log.warning(
                "%d of %d contexts have no capitals, such as %s. This model's graph reads case, "
                "so the ending may differ from that of the story as usually written",
                *(len(uncased), len(stories), uncased[0].origin),
            )

    def _features(self, texts: Sequence[str], stories: int) -> np.ndarray:
        if self.reader is None:
            return np.zeros(0)
        encoder = self.reader.encoder
        if isinstance(encoder, SentenceEncoder) and stories <= FEW_STORIES:
            return encoder.embed_few(texts)
        return encoder.embed(texts)

    def _text(self, tokens: np.ndarray, story: Story, raw: bool) -> str:
        text = self.codec.tokenizer.decode(tokens)
        return text if raw else self.codec.form.to_ordinary(text, story.sentences[:-1])
