"""Which of its planned events a story carries out, in order."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from common.scoring.output import Output, sentences
from common.scoring.tallies import Tally, averaged
from common.text.stems import stem

# Apart as the parser has them: "did n't", "can not", "gon na", "got ta".
_TOKEN = re.compile(
    r"\[\w+\]|n['’]t\b|can(?=not\b)|gon(?=na\b)|got(?=ta\b)|\w+?(?=n['’]t\b)|\w+|\S", re.IGNORECASE
)


class Word(NamedTuple):
    """A word's stem, the index of its sentence, and its span of characters there."""

    stem: str
    sentence: int
    start: int
    end: int


def adherence(outputs: Sequence[Output]) -> Tally:
    """Returns the share of each story's planned events that it carries out."""
    return averaged(
        share_carried_out(o.events, o.prediction) if o.events else None for o in outputs
    )


def share_carried_out(events: Sequence[str], story: str) -> float:
    return len(carried_out(events, sentences(story))) / len(events)


def carried_out(events: Sequence[str], story: Sequence[str]) -> list[list[Word]]:
    """Returns the words of the most events that follow one another in the story as in the plan.

    An event's words must stand in one sentence and in order, with any others between them.
    """
    words = _words(story)
    # For each number of events, the way to find that many which ends soonest.
    best: list[list[list[int]]] = [[]]
    for event in events:
        stems = [word.stem for word in _words([event])]
        for count, found in reversed(list(enumerate(best))):
            places = _find(stems, words, found[-1][-1] + 1 if found else 0)
            if places and count + 1 == len(best):
                best.append([*found, places])
            elif places and places[-1] < best[count + 1][-1][-1]:
                best[count + 1] = [*found, places]
    return [[words[place] for place in places] for places in best[-1]]


def _words(texts: Sequence[str]) -> list[Word]:
    return [
        Word(stem(re.sub("^n['’]t$", "not", match[0].lower())), number, *match.span())
        for number, text in enumerate(texts)
        for match in _TOKEN.finditer(text)
    ]


def _find(stems: Sequence[str], words: Sequence[Word], start: int) -> list[int]:
    places: list[int] = []
    for place in range(start, len(words) if stems else 0):
        if places and words[place].sentence != words[places[0]].sentence:
            places = []
        if words[place].stem == stems[len(places)]:
            places.append(place)
            if len(places) == len(stems):
                return places
    return []
