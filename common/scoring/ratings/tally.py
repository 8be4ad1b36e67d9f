"""Turns answers into the figures that the two papers report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean, multimode, variance
from typing import Any

import numpy as np
import scipy

from common.scoring.ratings.answers import Answers
from common.scoring.ratings.study import SCHEMES

FORMAT_VERSION = 2
_TOO_MANY_ALIKE = 9  # Three items. Two people can well agree on fewer questions.

Votes = Sequence[Sequence[str]]
"""Each item's answers."""


def tally(key: dict[str, Any], answers: Answers, empty_files: Sequence[Path]) -> dict[str, Any]:
    """Returns the figures of every system and criterion, with warnings of what weakens them."""
    answered = Counter(rater for given in answers.values() for rater in given)
    raters = sorted(answered)
    criteria, (first, *others) = SCHEMES[key["scheme"]].criteria, key["systems"]
    is_pairwise = key["scheme"] == "pairwise"

    def votes(system: str, criterion: str) -> Votes:
        found = []
        for index, item in enumerate(key["items"]):
            given = list(answers.get((index, criterion), {}).values())
            if given and system in item["systems"]:
                won = "A" if item["systems"][0] == first else "B"
                outcomes = [x if x == "tie" else "win" if x == won else "lose" for x in given]
                found.append(outcomes if is_pairwise else given)
        return found

    def figures(own: Votes) -> dict[str, Any]:
        # Raters may share the work, and kappa needs equally many on each item, two at least.
        sizes = [len(item) for item in own]
        usual = max(multimode([size for size in sizes if size > 1] or sizes), default=0)
        complete = [item for item in own if len(item) == usual]
        return {
            "items": len(own),
            **(_majorities(own) if is_pairwise else _moments(own)),
            "kappa": fleiss_kappa(complete),
            "raters_per_item": usual,
            "items_with_that_many": len(complete),
        }

    names = (
        {f"{first} vs {x}": x for x in others} if is_pairwise else {x: x for x in key["systems"]}
    )
    asked = len(key["items"]) * len(criteria)
    return {
        "format_version": FORMAT_VERSION,
        "study": key["study"],
        "raters": raters,
        "answered": {rater: answered[rater] for rater in raters},
        "unanswered": asked - len(answers),
        "warnings": [
            *(f"{file} holds no answers" for file in empty_files),
            *_gaps(answers, asked),
            *_copies(answers, raters),
        ],
        "results": {
            name: {criterion: figures(votes(system, criterion)) for criterion in criteria}
            for name, system in names.items()
        },
    }


def _gaps(answers: Answers, asked: int) -> Iterator[str]:
    if len(answers) < asked:
        yield f"{asked - len(answers)} of {asked} questions have no answer from any rater"
    sizes = Counter(map(len, answers.values()))
    if len(sizes) > 1:
        found = ", ".join(f"{count} by {size}" for size, count in sorted(sizes.items()))
        yield (
            f"questions were answered by different numbers of raters ({found}); every answer "
            "counts, but kappa uses only the items that have `raters_per_item` raters"
        )


def _copies(answers: Answers, raters: Sequence[str]) -> Iterator[str]:
    for one, other in combinations(raters, 2):
        alike = [x[one] == x[other] for x in answers.values() if one in x and other in x]
        if len(alike) >= _TOO_MANY_ALIKE and all(alike):
            yield (
                f"{one!r} and {other!r} gave the same answer to all {len(alike)} questions that "
                "they share; if these are one person's answers, kappa is too high: leave a file out"
            )


def fleiss_kappa(votes: Votes) -> float | None:
    """Returns None where kappa is undefined: with one rater, or with one answer throughout."""
    answers = sorted({answer for item in votes for answer in item})
    if len(answers) < 2 or (raters := len(votes[0])) < 2:
        return None
    counts = np.array([[item.count(answer) for answer in answers] for item in votes])
    agreement = (counts * (counts - 1)).sum(1).mean() / (raters * (raters - 1))
    by_chance = ((counts.mean(0) / raters) ** 2).sum()
    return float((agreement - by_chance) / (1 - by_chance))


def _majorities(votes: Votes) -> dict[str, Any]:
    """An item without a majority is a tie. The sign test is two-sided, and leaves ties out."""
    counts = Counter(
        next((x for x in ("win", "lose") if 2 * item.count(x) > len(item)), "tie") for item in votes
    )
    decided, outcomes = counts["win"] + counts["lose"], ("win", "lose", "tie")
    p_value = scipy.stats.binomtest(counts["win"], decided).pvalue if decided else 1
    return {
        **{outcome: counts[outcome] for outcome in outcomes},
        **{f"{x}_percent": 100 * counts[x] / len(votes) if votes else None for x in outcomes},
        "sign_test_p": float(p_value),
    }


def _moments(votes: Votes) -> dict[str, Any]:
    ratings = [float(answer) for item in votes for answer in item]
    return {
        "mean": fmean(ratings) if ratings else None,
        "variance": variance(ratings) if len(ratings) > 1 else None,
    }
