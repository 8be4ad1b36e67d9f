"""From a story's text to the model's token ids."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from common.base.errors import require
from common.data.examples import Example, token_ids
from common.nn.decoding import SpecialTokens
from common.text.forms import TextForm
from common.text.names import MASK, MASKS
from common.text.plans import PLAN_END, PLAN_NEXT, PLAN_START
from common.text.story import Story
from common.text.tokenizer import Tokenizer

SEPARATOR = "<sen>"
ADDED_TOKENS = PLAN_START, PLAN_NEXT, PLAN_END, SEPARATOR


@dataclass(frozen=True)
class Notation:
    separators: tuple[str, ...] = (SEPARATOR,)
    """The tokens after each sentence."""
    leading_space: bool = True
    """Whether a sentence's or an event's first word has the tokens that it has in mid-sentence."""
    bare_masks: bool = False
    """Whether events have MALE for [MALE]."""


@dataclass(frozen=True)
class Codec:
    """The three sequences of a story:

    context  <s> first sentence </s>
    events   <s> [EVENT_s] event [EVENT_sep] event [EVENT_e] </s>
    target   </s> <s> sentence <sen> sentence <sen> </s>
    """

    tokenizer: Tokenizer
    form: TextForm
    max_tokens: int
    notation: Notation = field(default_factory=Notation)

    @property
    def special(self) -> SpecialTokens:
        tokenizer, separators = self.tokenizer, self._separators
        masks = MASKS if self.form.name == "masked" else ()
        inside_masks = {piece for mask in masks for piece in tokenizer.encode_words(mask)[1:]}
        return SpecialTokens(
            prefix=(tokenizer.end, tokenizer.start),
            end=tokenizer.end,
            pad=tokenizer.pad,
            separators=separators,
            repeatable=(*separators, *sorted(inside_masks)),
        )

    def encode(self, story: Story, plan: Sequence[str]) -> Example:
        """A story of one sentence gives an example to generate from."""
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

    def _example(self, story: Story, sentences: list[list[int]], plan: list[list[int]]) -> Example:
        tokenizer, separators, (first, *rest) = self.tokenizer, self._separators, sentences
        events, between = [tokenizer.id_of(PLAN_START)], tokenizer.id_of(PLAN_NEXT)
        for event in plan:
            events += [*event, between]
        events[-1] = tokenizer.id_of(PLAN_END)
        context, events = tokenizer.enclose(first), tokenizer.enclose(events)
        target = [x for sentence in rest for x in (*sentence, *separators)]
        # The first stage reads the context and the events as one sequence.
        source = token_ids(context + events, self.max_tokens, story.origin)
        return {
            "context": source[: len(context)],
            "events": source[len(context) :],
            "target": token_ids(
                [tokenizer.end, *tokenizer.enclose(target)], self.max_tokens, story.origin
            ),
            "similarities": np.zeros(0, np.float32),
        }

    def decode(self, ids: Iterable[int]) -> str:
        """In the corpus' form, with a space for each separator."""
        runs = itertools.groupby(ids, self._separators.__contains__)
        return " ".join(filter(None, (self.tokenizer.decode(run) for _, run in runs)))

    def reference(self, story: Story) -> str:
        return " ".join(map(self.form.to_corpus, story.sentences[1:]))

    def words(
        self, groups: Sequence[Sequence[str]], bare_masks: bool = False
    ) -> list[list[list[int]]]:
        """Returns the token ids of each text of each group, such as a story's sentences."""
        texts = self.form.to_corpus_many([text for group in groups for text in group])
        if bare_masks:
            texts = [MASK.sub(lambda x: x[0][1:-1], text) for text in texts]
        if self.notation.leading_space:
            texts = [" " + text for text in texts]
        ids = iter(self.tokenizer.encode_many(texts))
        return [list(itertools.islice(ids, len(group))) for group in groups]

    @property
    def _separators(self) -> tuple[int, ...]:
        return tuple(map(self.tokenizer.id_of, self.notation.separators))
