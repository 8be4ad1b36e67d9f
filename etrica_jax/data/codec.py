"""From a story's text to the model's token ids."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from etils import epath
from ml_collections import ConfigDict

from common.base.errors import require
from common.base.outputs import require_unclaimed
from common.base.storage import write_whole
from common.data.codec import Codec, regrouped
from common.data.examples import Example, token_ids
from common.nn.decoding import SpecialTokens
from common.nn.model import Model
from common.text.forms import TextForm
from common.text.names import MASK, MASKS
from common.text.plans import PLAN_END, PLAN_MARKS, PLAN_START
from common.text.rules import RULES
from common.text.sentences import split_sentences
from common.text.story import Story
from common.text.tokenizer import Tokenizer
from common.weights.export import Export
from etrica_jax.data.features import SEPARATOR
from etrica_jax.data.trimming import Trimming
from etrica_jax.planning.event_graph import EVENT_GRAPH

if TYPE_CHECKING:  # Generating must not wait for TFDS.
    from common.data.dataset import Dataset


@dataclass(frozen=True)
class Notation:
    """How a model wants a story spelled as tokens."""

    separators: tuple[str, ...] = (SEPARATOR,)
    """The tokens after each sentence."""
    leading_space: bool = True
    """Whether a sentence's or an event's first word has the tokens that it has in mid-sentence."""
    bare_masks: bool = False
    """Whether events have MALE for [MALE]."""
    one_sequence: bool = False
    """Whether the target continues the input, which then has no start and end marks."""
    writes_plans: bool = False
    """Whether the events are also a text for the model to write."""


@dataclass(frozen=True)
class StoryCodec(Codec):
    """The three sequences of a story:

    context  <s> first sentence </s>
    events   <s> [EVENT_s] event [EVENT_sep] event [EVENT_e] </s>
    target   </s> <s> sentence <sen> sentence <sen> </s>

    As one sequence, [EVENT_e] moves to the start of the target, and only the last </s> stays.
    A model that writes plans has a fourth:

    plan     </s> [EVENT_s] event [EVENT_sep] event [EVENT_sep] </s>
    """

    added_tokens = *PLAN_MARKS, SEPARATOR

    notation: Notation = field(default_factory=Notation)
    trimming: Trimming = field(default_factory=Trimming)
    """How the training stories were shortened, and so how stories to score are."""
    event_graph: epath.Path | None = None
    """This file is read only to plan."""

    @classmethod
    def from_config(cls, config: ConfigDict, model: Model, tokenizer: Tokenizer) -> Self:
        data, notation = config.data, Notation(**model.notation)
        require(
            notation.writes_plans or not config.model.get("plan_weight"),
            "this architecture does not learn to plan; leave out planner and model.plan_weight",
        )
        form = TextForm(data.form, respells=data.corpus == "wp" and RULES.get() > 1)
        trimming = Trimming(data.max_sentences, data.max_tokens)
        return cls(tokenizer, form, model.max_tokens, notation, trimming)

    def fitted(self, dataset: "Dataset") -> Self:
        form = replace(self.form, casing=dataset.casing)
        return replace(self, form=form, event_graph=epath.Path(dataset.file(EVENT_GRAPH)))

    @classmethod
    def load(cls, export: Export, model: Model) -> Self:
        require_unclaimed(export.folder / EVENT_GRAPH)
        return cls(
            export.tokenizer(model.vocab_size),
            export.setting("text", TextForm),
            model.max_tokens,
            export.setting("notation", Notation),
            export.setting("trimming", Trimming),
            export.folder / EVENT_GRAPH,
        )

    def save(self, folder: epath.Path) -> tuple[dict[str, Any], list[str]]:
        settings = {"trimming": asdict(self.trimming), "notation": asdict(self.notation)}
        if self.event_graph is None or not self.event_graph.exists():
            return settings, []
        write_whole(folder / EVENT_GRAPH, self.event_graph.read_bytes())
        return settings, [EVENT_GRAPH]

    def source_text(self) -> str:
        example = self.encode(Story(("Tom lost his dog.",), ""), ["searched park", "found dog"])
        return self.tokenizer.spell([*example["context"], *example["events"]])

    def given_and_reference(self, story: Story, example: Example) -> tuple[dict[str, str], str]:
        plan = self.decode_plan(example["events"].tolist())
        given = {"Context": story.sentences[0], "Events": " | ".join(plan)}
        return given, " ".join(story.sentences[1:])

    def trimmed(self, stories: list[Story], split: str) -> list[Story]:
        """Returns a split's stories, shortened and skipped as those of training were."""
        return self.trimming.apply(stories, self.words, split)

    @functools.cached_property
    def special(self) -> SpecialTokens:
        tokenizer = self.tokenizer
        separators = tuple(map(tokenizer.id_of, self.notation.separators))
        masks = MASKS if self.form.name == "masked" else ()
        inside_masks = {piece for mask in masks for piece in tokenizer.encode_words(mask)[1:]}
        marks = tokenizer.end, tokenizer.start
        return SpecialTokens(
            prefix=(tokenizer.id_of(PLAN_END),) if self.notation.one_sequence else marks,
            end=tokenizer.end,
            pad=tokenizer.pad,
            separators=separators,
            repeatable=(*separators, *sorted(inside_masks)),
        )

    @functools.cached_property
    def plan_special(self) -> SpecialTokens:
        """A plan is written as a story is, with an event for each sentence."""
        tokenizer = self.tokenizer
        start, between, end = map(tokenizer.id_of, PLAN_MARKS)
        return SpecialTokens(
            prefix=(tokenizer.end, start),
            end=tokenizer.end,
            pad=tokenizer.pad,
            separators=(between,),
            banned=(tokenizer.start, tokenizer.pad, start, end, *self.special.separators),
            repeats_openings=False,
        )

    def encode_opening(self, story: Story) -> Example:
        """Returns what a model plans from: the first sentence, and an empty plan to write."""
        context = self.tokenizer.enclose(self.words([story.sentences[:1]])[0][0])
        sequences = {"context": context, "target": [*self.plan_special.prefix, self.tokenizer.end]}
        return {name: token_ids(x, self.max_tokens, story.origin) for name, x in sequences.items()}

    def encode_plan(self, plan: Sequence[str]) -> list[int]:
        """Returns the tokens, after the prefix, of a written plan that starts with these events."""
        return _closed(self.words([plan])[0], self.plan_special.separators)

    def decode_plan(self, ids: Iterable[int]) -> list[str]:
        """Returns the events, in the corpus' form."""
        return self._parts(ids, self.plan_special.separators)

    def encode(self, story: Story, plan: Sequence[str]) -> Example:
        """Returns the three sequences. A story of one sentence gives an example to continue."""
        return self.encode_many([story], [plan])[0]

    def encode_many(
        self, stories: Sequence[Story], plans: Sequence[Sequence[str]]
    ) -> list[Example]:
        """Does what `encode` does for each story, on every core if there are many."""
        for story, plan in zip(stories, plans, strict=True):
            require(
                plan, f"{story.origin}: has no events, and no later sentences to take them from"
            )
            require(all(map(str.strip, plan)), f"{story.origin}: one of the events is empty")
        sentences = self.words([story.sentences for story in stories])
        events = self.words(plans, self.notation.bare_masks)
        return list(map(self._example, stories, sentences, events))

    def encode_prefix(self, text: str) -> list[int]:
        """The last sentence stays open, since a stop may be a title's or stand inside a quote."""
        *closed, last = self.words([split_sentences(text)])[0]
        return _closed(closed, self.special.separators) + last

    def _example(self, story: Story, sentences: list[list[int]], plan: list[list[int]]) -> Example:
        tokenizer, special = self.tokenizer, self.special
        first, *rest = sentences
        written = _closed(plan, self.plan_special.separators)
        events = [tokenizer.id_of(PLAN_START), *written[:-1], tokenizer.id_of(PLAN_END)]
        if self.notation.one_sequence:
            context, events = first, events[:-1]
        else:
            context, events = tokenizer.enclose(first), tokenizer.enclose(events)
        text = _closed(rest, special.separators)
        # Some models read the context and the events as one sequence.
        source = token_ids(context + events, self.max_tokens, story.origin)
        target = token_ids([*special.prefix, *text, special.end], self.max_tokens, story.origin)
        cut = len(context)
        example = {"context": source[:cut], "events": source[cut:], "target": target}
        if self.notation.writes_plans:
            example["plan"] = np.array([*self.plan_special.prefix, *written, special.end], np.int32)
        return example

    def words(
        self, groups: Sequence[Sequence[str]], bare_masks: bool = False
    ) -> list[list[list[int]]]:
        """Returns the token ids of each text of each group, such as a story's sentences."""
        texts = self.form.to_corpus_many([text for group in groups for text in group])
        if bare_masks:
            texts = [MASK.sub(lambda x: x[0][1:-1], text) for text in texts]
        if self.notation.leading_space:
            texts = [" " + text for text in texts]
        return regrouped(self.tokenizer.encode_many(texts), groups)


def _closed(parts: Sequence[Sequence[int]], separators: Sequence[int]) -> list[int]:
    return [token for part in parts for token in (*part, *separators)]
