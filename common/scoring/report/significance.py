"""Whether a gap between two systems is more than the choice of stories and of seeds explains.

If the systems are alike, the gap between their means is the sum of two errors. That of the stories
is drawn by swapping the systems' tallies for random stories, as in `tallies.p_values`. That of the
seeds is drawn from Student's t, since its variance is estimated from few runs. This is the
Behrens-Fisher construction, which errs towards calling no difference.
"""

from collections.abc import Sequence
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from common.scoring.report.systems import System
from common.scoring.tallies import PERMUTATIONS, Tally, value_of

Swaps = Bool[np.ndarray, "swaps stories"]

_AT_A_TIME = 250


class SeedError(NamedTuple):
    """The standard error that seeds give a gap, and its degrees of freedom."""

    scale: float = 0.0
    freedom: int = 1


def mean_score(system: System, key: str) -> float:
    """Returns the mean of the models' means, so that one that was decoded twice counts once."""
    return fmean(_by_model(system, key))


def seed_range(systems: Sequence[System], key: str) -> float | None:
    """Returns the widest gap between two runs of one system, or None if none has two."""
    values = [[run.scores[key] for run in system.runs] for system in systems]
    return max((max(own) - min(own) for own in values if len(own) > 1), default=None)


def seed_values(systems: Sequence[System], key: str) -> list[list[float]]:
    """Returns each system's independent values: of its models if any has two, else of its runs."""
    if any(len(system.models) > 1 for system in systems):
        return [_by_model(system, key) for system in systems]
    return [[run.scores[key] for run in system.runs] for system in systems]


def seed_error(values: Sequence[Sequence[float]], pair: tuple[int, int]) -> SeedError:
    """Returns the error of the gap between a `pair` of the systems, from all systems' `values`.

    The variance is pooled, since two seeds say little and one nothing. A system that varies more
    than that keeps its own, so that steady systems cannot vouch for it.
    """
    freedom = sum(len(own) - 1 for own in values)
    if not freedom:
        return SeedError()
    variances = [variance(own) if len(own) > 1 else 0.0 for own in values]
    pooled = sum(x * (len(own) - 1) for x, own in zip(variances, values, strict=True)) / freedom
    return SeedError(sum(max(pooled, variances[n]) / len(values[n]) for n in pair) ** 0.5, freedom)


def mean_tally(system: System, key: str) -> Tally | None:
    """Returns each story's counts, averaged over seeds, or None if a run lacks them."""
    models = []
    for runs in system.models:
        tallies = [x.scored.tallies[key] for x in runs if x.scored and key in x.scored.tallies]
        if len(tallies) < len(runs):
            return None
        models.append(np.mean(tallies, axis=0))
    return np.mean(models, axis=0)


def random_swaps(stories: int) -> list[Swaps]:
    """Returns the swaps that `tallies.p_values` draws, in batches, for every test to share."""
    rng, batches = np.random.default_rng(0), PERMUTATIONS // _AT_A_TIME
    return [rng.integers(2, size=(_AT_A_TIME, stories)).astype(bool) for _ in range(batches)]


def p_value(
    key: str, first: Tally, second: Tally, error: SeedError, swaps: Sequence[Swaps]
) -> float:
    """Returns the two-sided p of the gap between two systems' mean tallies."""
    a, b, difference = first.sum(0), second.sum(0), second - first
    moved = np.concatenate([batch.astype(float) @ difference for batch in swaps])
    # Rounding must not turn a count of zero negative, or break a tie.
    gaps: Float[np.ndarray, " swaps"] = np.subtract(
        value_of(key, np.maximum(a + moved, 0)), value_of(key, np.maximum(b - moved, 0))
    )
    gaps += error.scale * np.random.default_rng(1).standard_t(error.freedom, len(gaps))
    observed = abs(value_of(key, a) - value_of(key, b)) - 1e-9
    return (int((np.abs(gaps) >= observed).sum()) + 1) / (len(gaps) + 1)


def _by_model(system: System, key: str) -> list[float]:
    return [fmean(run.scores[key] for run in runs) for runs in system.models]
