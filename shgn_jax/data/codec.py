"""From a story's text to the model's examples."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from common.base.workers import in_workers
from common.data.examples import Example, token_ids
from common.nn.decoding import SpecialTokens
from common.text.forms import TextForm
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from shgn_jax.data.labels import sentiment
from shgn_jax.graphs.schema import SENTIMENTS
from shgn_jax.graphs.story_graph import StoryGraph


class NodeTexts:
    """Numbers each distinct text, so that it is embedded once."""

    def __init__(self) -> None:
        self._numbers = {"": 0}  # The global node, and padding.

    def number(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._numbers.setdefault(t, len(self._numbers)) for t in texts], np.int32)

    @property
    def texts(self) -> list[str]:
        return list(self._numbers)


@dataclass(frozen=True)
class Codec:
    tokenizer: Tokenizer
    form: TextForm
    max_tokens: int
    reads_text: bool
    """Whether the model is BART, which also reads the context's tokens."""

    @property
    def special(self) -> SpecialTokens:
        tokenizer = self.tokenizer
        prefix = (tokenizer.end, tokenizer.start) if self.reads_text else (tokenizer.start,)
        return SpecialTokens(prefix, tokenizer.end, tokenizer.pad)

    def encode(
        self, stories: Sequence[Story], graphs: Sequence[StoryGraph] | None, texts: NodeTexts
    ) -> list[Example]:
        """Each story's last sentence is its ending, which is empty when it is still to write."""
        examples = self._text_features(stories)
        for example, graph in zip(examples, graphs or (), strict=graphs is not None):
            nodes, types, receivers, senders, *_ = graph.to_jraph()
            example |= {kind: texts.number(own) for kind, own in nodes.items()}
            example |= {"edges": types, "senders": senders, "receivers": receivers}
            example["clues"] = np.array([w in graph.clue_words for w in graph.words], np.int32)
        return examples

    def _text_features(self, stories: Sequence[Story]) -> list[Example]:
        endings = [story.sentences[-1] for story in stories]
        targets = self._words([[ending] for ending in endings])
        sentiments = list(in_workers(sentiment, endings, seconds_each=1e-4))
        prefix, end = self.special.prefix, self.tokenizer.end
        examples = [
            {
                "target": token_ids([*prefix, *target, end], self.max_tokens, story.origin),
                "sentiment": np.array([SENTIMENTS.index(label)], np.int32),
            }
            for story, target, label in zip(stories, targets, sentiments, strict=True)
        ]
        if self.reads_text:
            contexts = self._words([story.sentences[:-1] for story in stories])
            for example, story, context in zip(examples, stories, contexts, strict=True):
                source = self.tokenizer.enclose(context)
                example["context"] = token_ids(source, self.max_tokens, story.origin)
        return examples

    def _words(self, groups: Sequence[Sequence[str]]) -> list[list[int]]:
        """Returns the token ids of each group's sentences, joined and as in mid-sentence."""
        sentences = iter(self.form.to_corpus_many([s for group in groups for s in group]))
        texts = [" " + " ".join(itertools.islice(sentences, len(group))) for group in groups]
        return self.tokenizer.encode_many(texts)
