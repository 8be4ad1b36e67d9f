"""A context's words and their dependency arcs, in MGCN-DP's levels. It imports no JAX.

Each of the last three sentences is a level, and the first level has all that come before them.
"""

import difflib
import functools
from collections.abc import Sequence

import numpy as np

from common.data.examples import Example, token_ids
from common.text.forms import TextForm
from common.text.parser import Parse, map_parsed
from common.text.story import Story
from common.text.tokenizer import Tokenizer

LEVELS = 4
WORDS = tuple(f"level_words_{level}" for level in range(LEVELS))
HEADS = tuple(f"level_heads_{level}" for level in range(LEVELS))
"""The names of each level's stored vectors: its words' ids, and the place of each word's head."""

Level = tuple[list[str], list[int]]
"""Words, and for each the index of the one that it depends on. A root has its own."""


def level_examples(
    stories: Sequence[Story], form: TextForm, tokenizer: Tokenizer, max_tokens: int
) -> list[Example]:
    """Returns the `WORDS` and `HEADS` of each story's context, for a tokenizer of whole words."""
    contexts, examples = [story.sentences[:-1] for story in stories], []
    found = map_parsed(functools.partial(_levels, form), contexts, seconds_each=3e-4)
    for story, levels in zip(stories, found, strict=True):
        example: Example = {}
        for level, (words, heads) in enumerate(levels):
            ids = tokenizer.encode(" ".join(words))
            example[WORDS[level]] = token_ids(ids, max_tokens, story.origin)
            example[HEADS[level]] = np.array(heads, np.int32)
        examples.append(example)
    return examples


def _levels(form: TextForm, sentences: Sequence[str], parses: list[Parse]) -> list[Level]:
    levels: list[Level] = [([], []) for _ in range(LEVELS)]
    for level, (sentence, parse) in enumerate(
        zip(sentences, parses, strict=True), LEVELS - len(sentences)
    ):
        (words, heads), own = levels[max(level, 0)], form.to_corpus(sentence).split()
        heads += [len(words) + head for head in aligned_heads(parse, own)]
        words += own
    return levels


def aligned_heads(parse: Parse, tokens: Sequence[str]) -> list[int]:
    """Returns the index of each token's head, from a parse that cuts the same sentence otherwise.

    A token of several parsed words, such as "didn't", has the head of the one nearest the root.
    One that is only the rest of a parsed word depends on the token before it.
    """
    if not tokens:
        return []
    heads = [max(index - 1, 0) for index in range(len(tokens))]
    owners = _owners([word.text.lower() for word in parse], [token.lower() for token in tokens])
    for index in sorted(range(len(parse)), key=lambda index: -_depth(parse, index)):
        heads[owners[index]] = owners[parse[index].head]
    return heads


def _depth(parse: Parse, index: int) -> int:
    head = parse[index].head
    return 0 if head == index else 1 + _depth(parse, head)


def _owners(words: Sequence[str], tokens: Sequence[str]) -> list[int]:
    """Returns the token in which each word begins."""
    places = np.cumsum([0, *map(len, words)])[:-1]
    parsed, spelled = "".join(words), "".join(tokens)
    if parsed != spelled:  # A form may mask names or change quotes.
        spans = difflib.SequenceMatcher(None, parsed, spelled, autojunk=False).get_opcodes()
        moved = [
            min(start + offset, end - 1)
            for _, first, last, start, end in spans
            for offset in range(last - first)
        ]
        places = np.take(moved, places)
    return np.searchsorted(np.cumsum([len(token) for token in tokens]), places, "right").tolist()
