"""From a story's text to the examples that an ending model reads."""

import functools
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from etils import epath
from ml_collections import ConfigDict

from common.base.workers import in_workers
from common.data.codec import Codec, regrouped
from common.data.examples import Example, token_ids
from common.data.features import vectors_read_by
from common.nn.decoding import SpecialTokens
from common.nn.model import Model
from common.text.forms import TextForm
from common.text.story import Story
from common.text.tokenizer import UNKNOWN, Tokenizer
from common.weights.export import Export
from shgn_jax.data import arcs
from shgn_jax.data.endings import sentiment
from shgn_jax.data.features import FIRST_WORD
from shgn_jax.data.graph_reader import GRAPH, WORDS, GraphReader, WordIndexer, graph_examples
from shgn_jax.data.keywords import ending_keyword
from shgn_jax.data.triples import RELATIONS, WordTriples
from shgn_jax.graphs.schema import SENTIMENTS
from shgn_jax.graphs.story_graph import StoryGraph

if TYPE_CHECKING:  # Generating must not wait for TFDS.
    from common.data.dataset import Dataset

log = logging.getLogger("storygen")


@dataclass(frozen=True)
class Notation:
    bart_prefix: bool = False
    """Whether the target has the end token before its start token, as BART's does."""


class Encoding(NamedTuple):
    examples: list[Example]
    table: np.ndarray | None
    """What the examples point into: each distinct node text's features, or each word's triples."""
    graphs: list[StoryGraph]


@dataclass(frozen=True)
class EndingCodec(Codec):
    """A story's last sentence is its ending, which is empty while it is still to write."""

    notation: Notation = field(default_factory=Notation)
    graph_reader: GraphReader | None = None
    triples: WordTriples | None = None

    @classmethod
    def from_config(cls, config: ConfigDict, model: Model, tokenizer: Tokenizer) -> Self:
        form = TextForm(config.data.form)
        return cls(tokenizer, form, model.max_tokens, Notation(**model.notation))

    def fitted(self, dataset: "Dataset") -> Self:
        file = epath.Path(dataset.file(GRAPH))
        reader = GraphReader.load(file.parent) if file.exists() else None
        file = epath.Path(dataset.file(RELATIONS))
        triples = WordTriples.load(file.parent) if file.exists() else None
        form = replace(self.form, casing=dataset.casing)
        return replace(self, form=form, graph_reader=reader, triples=triples)

    @classmethod
    def load(cls, export: Export, model: Model) -> Self:
        tokenizer, form = export.tokenizer(model.vocab_size), export.setting("text", TextForm)
        wanted = vectors_read_by(model)
        reader = GraphReader.load(export.folder) if "edges" in wanted else None
        triples = WordTriples.load(export.folder) if "triples" in wanted else None
        return cls(tokenizer, form, model.max_tokens, Notation(**model.notation), reader, triples)

    def save(self, folder: epath.Path) -> tuple[dict[str, Any], list[str]]:
        return {}, [file for x in (self.graph_reader, self.triples) if x for file in x.save(folder)]

    @functools.cached_property
    def special(self) -> SpecialTokens:
        start, end = self.tokenizer.start, self.tokenizer.end
        prefix = (end, start) if self.notation.bart_prefix else (start,)
        pad, is_word_level = self.tokenizer.pad, self.tokenizer.is_word_level
        banned = (start, pad, self.tokenizer.id_of(UNKNOWN)) if is_word_level else ()
        return SpecialTokens(prefix, end, pad, banned=banned)

    def given_and_reference(self, story: Story, example: Example) -> tuple[dict[str, str], str]:
        return {"Context": " ".join(story.sentences[:-1])}, story.sentences[-1]

    @classmethod
    def row_names(cls, file: Callable[[str], Any]) -> dict[str, list[str]]:
        names = {}
        if (words := file(f"node_encoder/{WORDS}")).exists():
            spare = [f"<{number}>" for number in range(FIRST_WORD)]
            known = WordIndexer.load(words.parent).vocabulary
            names["initialiser/lstm/words/embedding"] = [*spare, *known]
        if (relations := file(RELATIONS)).exists():
            known = WordTriples.load(relations.parent).relations
            names["graph_attention/relations"] = ["", *known]
        return names

    def source_text(self) -> str:
        told = "Tom lost his dog. He looked all day. He heard a bark. He ran out."
        return self.tokenizer.spell(self.contexts([Story((told, ""), "")])[0])

    def encode(self, stories: Sequence[Story], wanted: Collection[str]) -> Encoding:
        """Returns each story's target, and its `wanted` vectors."""
        vectors = {
            x: make(self, stories) for x, make in VECTORS.items() if x in ("target", *wanted)
        }
        examples = [{name: own[n] for name, own in vectors.items()} for n in range(len(stories))]
        if arcs.HEADS[0] in wanted:
            examples = [a | b for a, b in zip(examples, self.levels(stories), strict=True)]
        if self.graph_reader is None:
            return Encoding(examples, self.triples.table if self.triples else None, [])
        self._warn_of_lost_case(self.graph_reader, stories)
        graphs = list(self.graph_reader.builder.build([s.sentences[:-1] for s in stories]))
        nodes, texts = graph_examples(graphs)
        examples = [own | more for own, more in zip(examples, nodes, strict=True)]
        return Encoding(examples, self.graph_reader.embed(texts, len(stories)), graphs)

    def targets(self, stories: Sequence[Story]) -> list[np.ndarray]:
        prefix, end = self.special.prefix, self.tokenizer.end
        endings = self._words([story.sentences[-1:] for story in stories])
        return self._checked([[*prefix, *ids, end] for ids in endings], stories)

    def contexts(self, stories: Sequence[Story]) -> list[np.ndarray]:
        contexts = self._words([story.sentences[:-1] for story in stories])
        return self._checked(list(map(self.tokenizer.enclose, contexts)), stories)

    def sentence_tokens(self, stories: Sequence[Story]) -> list[np.ndarray]:
        joined = [[token for ids in own for token in ids] for own in self._sentences(stories)]
        return self._checked(joined, stories)

    def sentence_lengths(self, stories: Sequence[Story]) -> list[np.ndarray]:
        return [np.array(list(map(len, own)), np.int32) for own in self._sentences(stories)]

    def longest_sentences(self, stories: Sequence[Story]) -> list[np.ndarray]:
        return [np.array(max(own, key=len), np.int32) for own in self._sentences(stories)]

    def later_tokens(self, stories: Sequence[Story]) -> list[np.ndarray]:
        later = (own[1:] for own in self._sentences(stories))
        return [np.array([token for ids in own for token in ids], np.int32) for own in later]

    def levels(self, stories: Sequence[Story]) -> list[Example]:
        return arcs.level_examples(stories, self.form, self.tokenizer, self.max_tokens)

    def keywords(self, stories: Sequence[Story]) -> list[np.ndarray]:
        known = set(map(self.tokenizer.token_of, range(len(self.tokenizer))))
        told = [story.sentences for story in stories]
        sentences = regrouped(self.form.to_corpus_many([s for own in told for s in own]), told)
        words = (ending_keyword(own, known.__contains__) or UNKNOWN for own in sentences)
        return [np.array([self.tokenizer.id_of(word)], np.int32) for word in words]

    def sentiments(self, stories: Sequence[Story]) -> list[np.ndarray]:
        labels = in_workers(sentiment, [s.sentences[-1] for s in stories], seconds_each=1e-4)
        return [np.array([SENTIMENTS.index(label)], np.int32) for label in labels]

    def _sentences(self, stories: Sequence[Story]) -> list[list[list[int]]]:
        """Returns the token ids of each sentence of each context, with the end token after it."""
        contexts = [story.sentences[:-1] for story in stories]
        words = self._words([[sentence] for context in contexts for sentence in context])
        return regrouped(([*ids, self.tokenizer.end] for ids in words), contexts)

    def _words(self, groups: Sequence[Sequence[str]]) -> list[list[int]]:
        """Returns the token ids of each group's sentences, joined and as in mid-sentence."""
        sentences = self.form.to_corpus_many([s for group in groups for s in group])
        return self.tokenizer.encode_many([" " + " ".join(x) for x in regrouped(sentences, groups)])

    def _checked(self, ids: Sequence[list[int]], stories: Sequence[Story]) -> list[np.ndarray]:
        return [token_ids(x, self.max_tokens, s.origin) for x, s in zip(ids, stories, strict=True)]

    def _warn_of_lost_case(self, reader: GraphReader, stories: Sequence[Story]) -> None:
        uncased = [story for story in stories if " ".join(story.sentences[:-1]).islower()]
        # A model whose training stories had no capitals either has lost nothing.
        knew_capitals = not "".join(self.form.casing.values()).islower()
        if uncased and knew_capitals and not reader.builder.settings.lower_case:
            log.warning(
                "%d of %d contexts have no capitals, such as %s. This model's graph reads case, "
                "so the ending may differ from that of the story as usually written",
                *(len(uncased), len(stories), uncased[0].origin),
            )


VECTORS = {
    "target": EndingCodec.targets,
    "context": EndingCodec.contexts,
    "sentence_tokens": EndingCodec.sentence_tokens,
    "sentence_lengths": EndingCodec.sentence_lengths,
    "keyword": EndingCodec.keywords,
    "longest_sentence": EndingCodec.longest_sentences,
    "later_tokens": EndingCodec.later_tokens,
    "triples": EndingCodec.sentence_tokens,  # A word's id is its row of `WordTriples.table`.
    "sentiment": EndingCodec.sentiments,
}
"""How each stored vector is made, but for the graph's."""
