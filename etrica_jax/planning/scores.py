"""Scores plans against the events of the true stories."""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from common.scoring.output import words
from common.scoring.tallies import Tallies, averaged
from common.text.stems import stem
from etrica_jax.planning.event_graph import trigger_of

Plans = Sequence[Sequence[str]]

# Events are cut up one by one, so nothing that stands between two of them can match.
_UNITS: dict[str, Callable[[str], Iterable[Hashable]]] = {
    "plan_rouge1": lambda event: map(stem, words(event)),
    "plan_rouge2": lambda event: itertools.pairwise(map(stem, words(event))),
    "plan_triggers": lambda event: [stem(trigger_of(event))],
}


def plan_tallies(plans: Plans, references: Plans) -> Tallies:
    """Returns each plan's F1, in percent, over words, pairs of words and triggers."""

    def f1(units: Callable[[str], Iterable[Hashable]], *pair: Sequence[str]) -> float:
        own, true = (Counter(x for event in plan for x in units(event)) for plan in pair)
        return 200 * (own & true).total() / max(own.total() + true.total(), 1)

    pairs = list(zip(plans, references, strict=True))
    return {name: averaged(f1(units, *pair) for pair in pairs) for name, units in _UNITS.items()}


def majority_scores(triggers: Sequence[str], references: Plans) -> dict[str, float]:
    """Returns what these triggers score as every story's plan, which has no pairs of words."""
    tallies = plan_tallies([triggers] * len(references), references)
    return {f"{x}_majority": float(tallies[x][:, 0].mean()) for x in _UNITS if x != "plan_rouge2"}
