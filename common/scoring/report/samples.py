"""Stories side by side, with the words that carry out their events marked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from common.scoring.adherence import carried_out
from common.scoring.report.systems import System
from common.text.sentences import split_sentences

Marked = list[tuple[str, bool]]
"""A text in pieces, each part of an event or not."""


class Sample(NamedTuple):
    number: int
    context: str
    events: Sequence[str]
    texts: list[tuple[str, Sequence[str] | None, Marked]]
    """Each system's name, its plan if that is another, and its story."""

    @property
    def has_marks(self) -> bool:
        return any(marked for _, _, pieces in self.texts for _, marked in pieces)


def samples(systems: Sequence[System], count: int) -> list[Sample]:
    """Returns evenly spaced stories, so that none is chosen for its quality."""
    shown = []
    for system in systems:
        # One run stands for a system's seeds.
        shown += [(run.name, run.scored.outputs) for run in system.runs if run.scored][:1]
    stories, found = len(shown[0][1]) if shown else 0, []
    for index in np.linspace(0, stories - 1, min(count, stories), dtype=int).tolist():
        own = [(name, outputs[index]) for name, outputs in shown]
        context = next((output.context for _, output in own if output.context), "")
        events = next((output.events for _, output in own if output.events), ())
        texts = []
        for name, output in own:
            plan = output.events or events
            texts.append((name, None if plan == events else plan, _marked(output.prediction, plan)))
        texts.append(("Reference", None, _marked(own[0][1].reference, events)))
        found.append(Sample(index + 1, context, events, texts))
    return found


def _marked(text: str, events: Sequence[str]) -> Marked:
    sentences, pieces = split_sentences(text), []
    words = [word for event in carried_out(events, sentences) for word in event]
    for number, sentence in enumerate(sentences):
        done = 0
        for word in (word for word in words if word.sentence == number):
            pieces += [
                (sentence[done : word.start], False),
                (sentence[word.start : word.end], True),
            ]
            done = word.end
        pieces.append((sentence[done:] + " ", False))
    return pieces
