"""Keeps the beginning of each long story, as the paper does for WritingPrompts."""

import bisect
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from common.base.errors import require
from common.data.corpus import require_two_sentences
from common.text.story import Story
from common.text.table import report_skipped

log = logging.getLogger("storygen")

Tokenise = Callable[[Sequence[Sequence[str]]], list[list[list[int]]]]
"""Returns the token ids of each sentence of each story."""


@dataclass(frozen=True)
class Trimming:
    max_sentences: int | None = None
    max_tokens: int | None = None
    """This counts the whole story, with one token for each sentence's separator."""

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            require(value is None or value > 1, f"data.{key} is {value}; it must be 2 or more")

    def apply(self, stories: list[Story], tokenise: Tokenise, split: str) -> list[Story]:
        """Shortens the stories. One of one sentence is skipped, or with no limit set refused."""
        if self == Trimming():
            require_two_sentences(stories)
        kept, skipped = [], []
        shortened = self.shorten(stories, tokenise)
        pairs = [story.sentences for story in shortened if len(story.sentences) <= 2]
        fitting = dict(zip(pairs, self._fitting(pairs, tokenise), strict=True))
        for story in shortened:
            if len(story.sentences) > 2 or fitting[story.sentences] == 2:
                kept.append(story)
            else:
                skipped.append(story.origin)
        report_skipped(skipped, "a story without two sentences that fit")
        require(kept, f"no story of the {split} split has two sentences that fit")
        return kept

    def shorten(self, stories: Sequence[Story], tokenise: Tokenise) -> list[Story]:
        """Drops whole sentences from the end, with their events. The first two always stay."""
        shortened, by_sentences, by_tokens = [], 0, 0
        beginnings = [story.sentences[: self.max_sentences] for story in stories]
        counts = self._fitting(beginnings, tokenise)
        for story, sentences, fitting in zip(stories, beginnings, counts, strict=True):
            count = max(fitting, min(len(sentences), 2))
            by_tokens += count < len(sentences)
            by_sentences += count == len(sentences) < len(story.sentences)
            if count < len(story.sentences):
                plan = story.plan and story.plan[: count - 1]
                story = replace(story, sentences=sentences[:count], plan=plan)
            shortened.append(story)
        if by_sentences or by_tokens:
            log.info(
                "Of %d stories, %d are shortened to data.max_sentences and %d to data.max_tokens",
                *(len(stories), by_sentences, by_tokens),
            )
        return shortened

    def _fitting(self, stories: Sequence[Sequence[str]], tokenise: Tokenise) -> list[int]:
        """Counts how many of each story's first sentences fit."""
        if self.max_tokens is None:
            return list(map(len, stories))
        ends = (itertools.accumulate(len(ids) + 1 for ids in own) for own in tokenise(stories))
        return [bisect.bisect_right(list(own), self.max_tokens) for own in ends]
