"""Scores as sums over stories, which is what lets them be resampled.

A score's tally has a row for each story, and the score is a function of the rows' sum. Most rows
are a total and a weight.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

Tally = Float[np.ndarray, "stories counts"]
Tallies = dict[str, Tally]

RESAMPLES, PERMUTATIONS = 2000, 10_000
_AT_A_TIME = 250


def averaged(values: Iterable[float | None]) -> Tally:
    """Returns the tally of a mean over the stories that have a value."""
    return np.array([(value or 0, value is not None) for value in values], float)


def by_place(values: Sequence[Sequence[float]]) -> list[float]:
    """Returns the mean of the stories' first values, second values, ..., while a tenth have one."""
    places = range(sorted(map(len, values), reverse=True)[len(values) // 10])
    return [float(np.mean([own[n] for own in values if n < len(own)])) for n in places]


def value_of(
    name: str, sums: Float[np.ndarray, "*samples counts"]
) -> Float[np.ndarray, "*samples"]:
    """Returns the score of that name, from the sum of its tally's rows."""
    if name.startswith("bleu"):
        return _bleu(sums)
    mean = sums[..., 0] / np.maximum(sums[..., 1], 1)
    return np.exp(mean) if name.startswith("ppl") else mean


def _bleu(sums: Float[np.ndarray, "*samples counts"]) -> Float[np.ndarray, "*samples"]:
    """Returns BLEU from the two sides' lengths, then each order's matched and written n-grams."""
    precisions = sums[..., 2::2] / sums[..., 3::2]
    brevity = np.exp(np.minimum(1 - sums[..., 1] / np.maximum(sums[..., 0], 1), 0))
    return 100 * brevity * precisions.prod(-1) ** (1 / precisions.shape[-1])


def intervals(tallies: Tallies) -> dict[str, list[float]]:
    """Returns 95% percentile intervals, from the stories drawn with replacement."""
    rng, stories = np.random.default_rng(0), len(next(iter(tallies.values())))
    found: dict[str, list[np.ndarray]] = {name: [] for name in tallies}
    for _ in range(RESAMPLES // _AT_A_TIME):
        times = rng.multinomial(stories, np.full(stories, 1 / stories), _AT_A_TIME).astype(float)
        for name, tally in tallies.items():
            found[name].append(value_of(name, times @ tally))
    return {name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in found.items()}


def p_values(first: Tallies, second: Tallies) -> dict[str, float]:
    """Returns two-sided p-values of a paired permutation test, which swaps random stories."""
    rng, stories = np.random.default_rng(0), len(next(iter(first.values())))
    as_far_apart = {name: 0 for name in first if name in second}
    for _ in range(PERMUTATIONS // _AT_A_TIME):
        swaps = rng.integers(2, size=(_AT_A_TIME, stories)).astype(float)
        for name in as_far_apart:
            a, b = first[name].sum(0), second[name].sum(0)
            moved = swaps @ (second[name] - first[name])
            # Rounding must not turn a count of zero negative, or break a tie.
            swapped = (value_of(name, np.maximum(x, 0)) for x in (a + moved, b - moved))
            observed = abs(value_of(name, a) - value_of(name, b)) - 1e-9
            as_far_apart[name] += int((np.abs(np.subtract(*swapped)) >= observed).sum())
    return {name: (count + 1) / (PERMUTATIONS + 1) for name, count in as_far_apart.items()}
