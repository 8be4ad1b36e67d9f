"""Which of its planned events a story carries out: in order, and each in its own sentence."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from common.scoring.output import Output, sentences
from common.scoring.tallies import Tally, averaged
from common.text.parser import Parse, map_parsed, parser_version
from common.text.stems import stem

# Apart as the parser has them: "did n't", "can not", "gon na", "got ta".
_TOKEN = re.compile(
    r"\[\w+\]|n['’]t\b|can(?=not\b)|gon(?=na\b)|got(?=ta\b)|\w+?(?=n['’]t\b)|\w+|\S", re.IGNORECASE
)
_MASK = re.compile(r"\[(?:male|female|neutral)\]")
_SUBORDINATE = {"advcl", "relcl", "acl", "csubj", "pcomp"}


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


def alignment(outputs: Sequence[Output]) -> Tally:
    """Returns the share of each story's planned events that are their own sentence's main verb.

    Raises a `UserError` if the parser is missing, even for texts that would need no parse.
    """
    parser_version()
    # Only a sentence that has its event's words is worth parsing.
    pairs = [
        [x for x in zip(o.events or (), sentences(o.prediction), strict=False) if _has(*x)]
        for o in outputs
    ]
    # The parser knows a mask by its capitals.
    texts = [[_MASK.sub(lambda mask: mask[0].upper(), text) for _, text in own] for own in pairs]
    parsed = map_parsed(lambda _, parses: parses, texts, seconds_each=0, tagged=False)
    counts = (
        sum(_is_main(event, parse) for (event, _), parse in zip(own, parses, strict=True))
        for own, parses in zip(pairs, parsed, strict=True)
    )
    return averaged(
        count / len(o.events) if o.events else None
        for count, o in zip(counts, outputs, strict=True)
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
        stems = _stems([event])
        for count, found in reversed(list(enumerate(best))):
            places = _find(stems, words, found[-1][-1] + 1 if found else 0)
            if places and count + 1 == len(best):
                best.append([*found, places])
            elif places and places[-1] < best[count + 1][-1][-1]:
                best[count + 1] = [*found, places]
    return [[words[place] for place in places] for places in best[-1]]


def _has(event: str, sentence: str) -> bool:
    return _in_order(_stems([event]), _stems([sentence]))


def _is_main(event: str, parse: Parse) -> bool:
    """Returns whether the event's words stand in order around the sentence's root.

    A given event has no parse, and its verb need not come first: "did not go", "what said". So any
    of its words may be the root, unless an earlier one is the verb of a subordinate clause.
    """
    root = next(place for place, word in enumerate(parse) if word.head == place)
    before = _stems([word.text for word in parse[:root] if word.dependency not in _SUBORDINATE])
    after = _stems([word.text for word in parse[root + 1 :]])
    stems, verb = _stems([event]), _stems([parse[root].text])
    return any(
        stems[place : place + len(verb)] == verb
        and _in_order(stems[:place], before)
        and _in_order(stems[place + len(verb) :], after)
        for place in range(len(stems))
    )


def _in_order(wanted: Iterable[str], stems: Iterable[str]) -> bool:
    rest = iter(stems)
    return all(x in rest for x in wanted)


def _stems(texts: Sequence[str]) -> list[str]:
    return [word.stem for word in _words(texts)]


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
