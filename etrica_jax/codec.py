"""From a story's text to the model's token ids."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from common.data.examples import Example, token_ids
from common.errors import require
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
        require(plan, f"{story.origin}: has no events, and no later sentences to take them from")
        require(all(map(str.strip, plan)), f"{story.origin}: one of the events is empty")
        tokenizer, (first, *rest) = self.tokenizer, story.sentences
        events = [tokenizer.id_of(PLAN_START)]
        for event in plan:
            events += [*self._event(event), tokenizer.id_of(PLAN_NEXT)]
        events[-1] = tokenizer.id_of(PLAN_END)
        context, events = tokenizer.enclose(self.words(first)), tokenizer.enclose(events)
        target = [x for sentence in rest for x in (*self.words(sentence), *self._separators)]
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

    def words(self, text: str) -> list[int]:
        return self._ids(self.form.to_corpus(text))

    def _event(self, event: str) -> list[int]:
        text = self.form.to_corpus(event)
        return self._ids(MASK.sub(lambda x: x[0][1:-1], text) if self.notation.bare_masks else text)

    def _ids(self, text: str) -> list[int]:
        tokenizer = self.tokenizer
        return (tokenizer.encode_words if self.notation.leading_space else tokenizer.encode)(text)

    @property
    def _separators(self) -> tuple[int, ...]:
        return tuple(map(self.tokenizer.id_of, self.notation.separators))
