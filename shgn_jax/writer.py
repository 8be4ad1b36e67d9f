"""A trained model that ends stories."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from common.base.errors import UserError
from common.data.features import Collator, vectors_read_by
from common.inference import DEFAULT_BATCH_SIZE
from common.inference.generation import generate_tokens
from common.inference.likelihood import story_losses, text_likelihoods
from common.inference.prefix import Prefix
from common.inference.reranking import Reranker
from common.inference.writer import Writer
from common.text.cast import unmask_plan
from common.text.lists import columns, text_of, text_or_parts
from common.text.story import Story
from shgn_jax.data.codec import Encoding, EndingCodec
from shgn_jax.data.endings import unfinished
from shgn_jax.explanation import explain
from shgn_jax.graphs.drawing import draw
from shgn_jax.models.architectures import ARCHITECTURES
from shgn_jax.models.shgn import Shgn

log = logging.getLogger("storygen")

# With these, nearly every context of up to eight sentences meets the same compiled program.
_LEAST_WIDTHS = {"sentence": 16, "edges": 512, "context": 128, "longest_sentence": 32}


class EndingWriter(Writer[EndingCodec]):
    """`generate`, `generate_many`, `log_likelihoods` and `draw` are public. The rest may change."""

    task, architectures, codec_class = "shgn", ARCHITECTURES, EndingCodec

    @classmethod
    def prepare_stages(cls, settings: dict[str, Any]) -> dict[str, Any]:
        from shgn_jax.task import TASK  # Here, as it imports this module, and TFDS.

        return TASK.prepare_stages(settings)

    def generate(self, context: str | Sequence[str], **options: Any) -> str:
        """Returns the ending of `context`, which is a text or a list of sentences.

        The options are `raw`, `seed`, `prefix`, and the decoding settings.
        """
        self._require_one_text(options)
        return self.write([unfinished(context)], **options)[0]

    def generate_many(self, contexts: Iterable[str | Sequence[str]], **options: Any) -> list[Any]:
        """Returns the ending of each context, as the command does for a file of them.

        The options are those of `generate`, `batch_size`, and `num_return_sequences`, with which
        each context gets a list of so many endings.
        """
        stories = _unfinished(*columns(contexts=contexts))
        if not stories:
            return []
        return self._by_story(self.write(stories, **options), options.get("num_return_sequences"))

    def log_likelihoods(
        self,
        contexts: Iterable[str | Sequence[str]],
        texts: Iterable[str],
        *,
        batch_size: int = DEFAULT_BATCH_SIZE,
    ) -> list[float]:
        """Returns the log-likelihood, in nats, of each text as the ending of its context.

        The sum includes the end token, and the spelling of any word that the vocabulary lacks.
        A model without an exact likelihood, such as T-CVAE, gives a lower bound.
        """
        told, given = columns(contexts=contexts, texts=texts)
        endings = [text_of(text, f"texts[{place}]") for place, text in enumerate(given)]
        stories = [
            Story((*story.sentences[:-1], ending), story.origin)
            for story, ending in zip(_unfinished(told), endings, strict=True)
        ]
        if not stories:
            return []
        encoding = self.encode(stories)
        losses = story_losses(self.collator(encoding), self.params, encoding.examples, batch_size)
        targets = self.codec.form.to_corpus_many(endings)
        return text_likelihoods(losses, targets, self.codec.tokenizer)

    def draw(self, context: str | Sequence[str]) -> str:
        """Returns the graph that the model reads for `context`, as SVG."""
        if self.codec.graph_reader is None:
            raise UserError("this model has no graph, so there is nothing to draw")
        (graph,) = self.codec.graph_reader.builder.build([unfinished(context).sentences[:-1]])
        return draw(graph)

    def write(self, stories: Sequence[Story], **options: Any) -> list[str]:
        """Returns a new last sentence for each story, as ordinary text or `raw`."""
        return self.write_encoded(stories, self.encode(stories), **options)[0]

    def write_explained(self, stories: Sequence[Story], **options: Any) -> list[dict[str, Any]]:
        """Returns each story's new `ending`, with what SHGN made of its graph."""
        if not (self.codec.graph_reader and isinstance(self.model, Shgn)):
            raise UserError("this model has no graph, so there is nothing to explain")
        examples, _, graphs = encoding = self.encode(stories)
        texts, tokens = self.write_encoded(stories, encoding, **options)
        special = self.codec.special
        ended = [
            {**example, "target": np.concatenate([special.prefix, row[row != special.pad]])}
            for example, row in zip(examples, tokens, strict=True)
        ]
        batch_size = options.get("batch_size", DEFAULT_BATCH_SIZE)
        explanations = explain(self.collator(encoding), self.params, ended, graphs, batch_size)
        start = Prefix.of(self.codec, options.get("prefix"))
        for story, own in zip(stories, explanations, strict=True):
            if own["clue_words"] and not options.get("raw"):
                prompts, seed = start.prompts(story.sentences[:-1]), options.get("seed", 0)
                own["clue_words"] = [unmask_plan(x, prompts, seed) for x in own["clue_words"]]
        return [{"ending": text, **own} for text, own in zip(texts, explanations, strict=True)]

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

    def write_encoded(
        self,
        stories: Sequence[Story],
        encoding: Encoding,
        *,
        raw: bool = False,
        seed: int = 0,
        batch_size: int = DEFAULT_BATCH_SIZE,
        prefix: str | None = None,
        num_return_sequences: int | None = None,
        **decoding: Any,
    ) -> tuple[list[str], np.ndarray]:
        """Returns the new endings, and their token ids, padded after the end token.

        `encoding` is that of the stories. A story's sequences follow each other.
        """
        start, settings = Prefix.of(self.codec, prefix), self.decoding_for(**decoding)
        sequences = 1 if num_return_sequences is None else num_return_sequences
        given = decoding if self.model.draws_at_start else {**decoding, "seed": seed}
        for message in settings.idle(given):
            log.warning(message)
        tokens = generate_tokens(
            self.collator(encoding),
            self.params,
            encoding.examples,
            settings,
            seed,
            batch_size,
            choose=Reranker(self.codec.decode),
            least_widths=_LEAST_WIDTHS,
            prefix=start.ids,
            sequences=sequences,
        )
        texts = self._raw_texts(tokens, start)
        if not raw:
            contexts = [story.sentences[:-1] for story in stories]
            texts = [start.ordinary(x, contexts[n // sequences], seed) for n, x in enumerate(texts)]
        return texts, tokens


def _unfinished(contexts: Sequence[Any]) -> list[Story]:
    named = {f"contexts[{place}]": context for place, context in enumerate(contexts)}
    return [unfinished(text_or_parts(x, origin), origin) for origin, x in named.items()]
