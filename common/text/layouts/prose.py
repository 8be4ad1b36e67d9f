"""Plain text: a story a line, a story a paragraph, or a sentence a line with rules between."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence

from common.base.errors import UserError
from common.text.layouts.cells import as_sentences, report_skipped, sentences_in
from common.text.sentences import ends_sentence, split_sentences
from common.text.story import Story

log = logging.getLogger("storygen")

Block = list[tuple[str, str]]
"""The origin and text of each of a story's lines."""

_RULE = re.compile(r"(?:[-=*_#~—] ?){3,}+|<\|endoftext\|>")
_NUMBER = re.compile(r"^(\d{1,9})[.)]\s+")
_SURVEYED_LINES = 1000


def read_prose(name: str, lines: Sequence[str]) -> list[Story]:
    numbered = [(f"{name}:{number}", line.strip()) for number, line in enumerate(lines, 1)]
    blocks = _without_numbers(_ruled(numbered) or _unruled(numbered))
    in_lines = _kinds(blocks)["sentence"] >= 2 / 3
    stories = []
    for block in blocks:
        origin, texts = block[0][0], [text for _, text in block]
        is_split = in_lines and len(texts) > 1
        sentences = (
            as_sentences(texts, origin) if is_split else sentences_in(" ".join(texts), origin)
        )
        stories.append(Story(sentences, origin))
    return _without_titles(stories)


def _ruled(numbered: Block) -> list[Block]:
    """None, if there is no rule, or if one only underlines a title or closes a list of stories."""
    if not any(_RULE.fullmatch(line) for _, line in numbered):
        return []
    blocks = _blocks([pair for pair in numbered if pair[1]], _RULE.fullmatch)
    if _kinds(blocks)["story"] >= 2 / 3:
        runs = [block for block in blocks if len(block) > 1]
        if len(runs) == 1:
            return []
        log.warning("%s: all that lies between two rules is read as one story", runs[0][0][0])
    return blocks


def _unruled(numbered: Block) -> list[Block]:
    def is_gap(line: str) -> object:
        return not line or _RULE.fullmatch(line)

    blocks = _blocks(numbered, is_gap)
    if _are_stories(blocks):
        return blocks
    if any(len(block) > 1 for block in blocks):
        report_skipped([origin for origin, line in numbered if is_gap(line)], "a line with no text")
    return [[pair] for block in blocks for pair in block]


def _without_numbers(blocks: list[Block]) -> list[Block]:
    """Of a numbered list, in which "1." would be the first sentence."""
    numbers = [_NUMBER.match(block[0][1]) for block in blocks]
    found = [int(number[1]) for number in numbers if number]
    if 2 * len(found) <= len(blocks) or found != sorted(set(found)):
        return blocks
    report_skipped([b[0][0] for b, x in zip(blocks, numbers, strict=True) if x], "a story's number")
    return [[(origin, _NUMBER.sub("", line)), *rest] for (origin, line), *rest in blocks]


def _blocks(numbered: Block, is_gap: Callable[[str], object]) -> list[Block]:
    groups = itertools.groupby(numbered, lambda pair: bool(is_gap(pair[1])))
    return [list(block) for gap, block in groups if not gap]


def _kinds(blocks: Sequence[Block]) -> Counter[str]:
    """Of the lines that others follow, the shares that are a `sentence`, `story` or `part`."""

    def kind(line: str) -> str:
        if not ends_sentence(line):
            return "part"
        return "story" if len(split_sentences(line)) > 1 else "sentence"

    followed = (line for block in blocks for _, line in block[:-1])
    kinds = list(map(kind, itertools.islice(followed, _SURVEYED_LINES)))
    return Counter({name: count / len(kinds) for name, count in Counter(kinds).items()})


def _are_stories(blocks: Sequence[Block]) -> bool:
    """Whether each run of lines between empty ones is a story, and not each line."""
    kinds, runs = _kinds(blocks), [block for block in blocks if len(block) > 1]
    # A wrapped line stops in mid-sentence, and the next goes on in lower case.
    pairs = (pair for run in runs for pair in itertools.pairwise(line for _, line in run))
    wraps = [
        not ends_sentence(line) and following[0].islower()
        for line, following in itertools.islice(pairs, _SURVEYED_LINES)
    ]
    if 3 * sum(wraps) > len(wraps) and any(ends_sentence(run[-1][1]) for run in runs):
        log.warning("%s: each run of lines is read as a story, wrapped", runs[0][0][0])
        return True
    if len(runs) < 2:
        return False
    origin = runs[0][0][0]
    if not kinds["sentence"] or kinds["story"] >= 2 / 3:
        log.warning("%s: each line is read as a story, and not each run of lines", origin)
        return False
    if kinds["sentence"] >= 2 / 3:
        log.warning("%s: each run of lines is read as a story, with a sentence a line", origin)
        return True
    raise UserError(
        f"{origin}: cannot tell whether a line or a paragraph is a story; "
        "take the empty lines out, or put a line of dashes between stories"
    )


def _without_titles(stories: list[Story]) -> list[Story]:
    """Where stories have several sentences, a fragment above them all is not one of them."""

    def is_fragment(story: Story) -> bool:
        return len(story.sentences) == 1 and not ends_sentence(story.sentences[0])

    titles = list(itertools.takewhile(is_fragment, stories))
    rest = stories[len(titles) :]
    if 2 * sum(len(story.sentences) > 1 for story in rest) <= len(rest):
        return stories
    report_skipped([title.origin for title in titles], "a title or heading")
    return rest
