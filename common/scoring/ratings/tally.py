"""Turns answers into the figures that the two papers report."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, multimode, variance
from typing import Any

import numpy as np
import scipy

from common.scoring.ratings.answers import Answers
from common.scoring.ratings.study import SCHEMES

Votes = Sequence[Sequence[str]]
"""Each item's answers."""


def tally(key: dict[str, Any], answers: Answers) -> dict[str, Any]:
    raters = sorted({rater for given in answers.values() for rater in given})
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
        # Raters may share the work, and kappa needs equally many on each item.
        usual = max(multimode(map(len, own)), default=0)
        complete = [item for item in own if len(item) == usual]
        return {
            "items": len(own),
            **(_majorities(complete) if is_pairwise else _moments(own)),
            "kappa": fleiss_kappa(complete),
            "raters_per_item": usual,
            "items_with_that_many": len(complete),
        }

    names = (
        {f"{first} vs {x}": x for x in others} if is_pairwise else {x: x for x in key["systems"]}
    )
    asked = len(key["items"]) * len(criteria) * len(raters)
    return {
        "study": key["study"],
        "raters": raters,
        "unanswered": asked - sum(map(len, answers.values())),
        "results": {
            name: {criterion: figures(votes(system, criterion)) for criterion in criteria}
            for name, system in names.items()
        },
    }


def fleiss_kappa(votes: Votes) -> float | None:
    """None where it is undefined: with one rater, or with one answer given throughout."""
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
    return {
        **{outcome: counts[outcome] for outcome in outcomes},
        **{f"{x}_percent": 100 * counts[x] / len(votes) if votes else None for x in outcomes},
        "sign_test_p": float(scipy.stats.binomtest(counts["win"], decided).pvalue)
        if decided
        else 1.0,
    }


def _moments(votes: Votes) -> dict[str, Any]:
    ratings = [float(answer) for item in votes for answer in item]
    return {
        "mean": fmean(ratings) if ratings else None,
        "variance": variance(ratings) if len(ratings) > 1 else None,
    }
