"""Decides which stories share a row, and how wide the rows are.

A story has a length in each of several streams (decoder, encoders, graph nodes), and it takes the
same row in all of them. The first stream is the decoder's.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which takes a second that decoding need not spend.
from jaxtyping import Float, Int

Widths = Int[np.ndarray, " streams"]

_ALIGNMENT = 8
_BALANCING_PASSES = 3
_GROUP = 32  # Rows.
# Decoder positions cost the most, so they count for more.
_DECODER_PRIORITY = 3.0


@dataclass(frozen=True)
class Grid:
    """A batch has `rows` rows of `slots` places for a story."""

    rows: int
    slots: int

    @classmethod
    def holding(cls, stories: int, stories_per_row: int, row_multiple: int = 1) -> "Grid":
        """Returns a grid with room for `stories`, whose rows are a multiple of `row_multiple`."""
        rows = math.ceil(stories / stories_per_row / row_multiple) * row_multiple
        return cls(rows, math.ceil(stories / rows))


def balance(
    lengths: Int[np.ndarray, "stories streams"], grid: Grid
) -> tuple[Int[np.ndarray, "rows slots"], Widths]:
    """Places the stories so that rows are about equally full. An empty slot holds -1.

    Also returns the length of the fullest row in each stream.
    """
    stories = len(lengths)
    padded = np.zeros((grid.rows * grid.slots, lengths.shape[1]), np.int64)
    padded[:stories] = lengths
    sizes = _sizes(padded, lengths.mean(0)).astype(float)  # Still whole, and faster to multiply.
    # Long stories start in different slots, so that no row is forced to take only short ones.
    places = np.argsort(-sizes[:, 0], kind="stable").reshape(grid.slots, grid.rows)
    totals = sizes[places].sum(0)
    passes = _BALANCING_PASSES if grid.rows <= _GROUP else 2 * _BALANCING_PASSES
    for turn in range(passes * grid.slots if grid.slots > 1 else 0):
        # Deal one slot's stories out again, to minimise the sum of squared row lengths.
        movers = places[turn % grid.slots]
        moved, groups = sizes.take(movers, axis=0), _groups(totals, turn, grid.slots)
        totals -= moved
        dealt = _deal(totals, moved, groups)
        movers[:] = movers[dealt]
        totals += moved.take(dealt, axis=0)
    return np.where(places < stories, places, -1).T, padded[places].sum(0).max(0)


def _groups(
    totals: Float[np.ndarray, "rows streams"], turn: int, slots: int
) -> Int[np.ndarray, "groups size"] | None:
    """Returns the rows that trade among themselves in a turn, or None if all do.

    The solver is cubic, so many rows trade in small groups: at first in random ones, and then only
    the fullest rows, which set the widths, with the emptiest.
    """
    if len(totals) <= _GROUP:
        return None
    if turn < _BALANCING_PASSES * slots:
        return _random_groups(len(totals), turn)
    excess = totals - totals.sum(0) // len(totals)
    fullest = np.argsort(-excess.max(1), kind="stable")[: _GROUP // 2]
    room = excess.min(1)
    room[fullest] = np.inf
    return np.append(fullest, np.argsort(room, kind="stable")[: _GROUP // 2])[None]


@functools.cache
def _random_groups(rows: int, turn: int) -> Int[np.ndarray, "groups size"]:
    """Returns the rows in random groups of one size, so a few may be left out."""
    count = math.ceil(rows / _GROUP)
    shuffled = np.random.RandomState(turn).permutation(rows)  # The same in every NumPy.
    return shuffled[rows % count :].reshape(count, -1)


def _deal(
    rest: Float[np.ndarray, "rows streams"],
    moved: Float[np.ndarray, "rows streams"],
    groups: Int[np.ndarray, "groups size"] | None,
) -> Int[np.ndarray, " rows"]:
    """Returns the row whose story each row gets."""
    solve, dealt = scipy.optimize.linear_sum_assignment, np.arange(len(rest))
    if groups is None:
        return solve(rest @ moved.T)[1]
    # A shift changes no choice, and the solver is faster on costs near zero.
    rest, moved = (x.take(groups, axis=0) - x.sum(0) // len(x) for x in (rest, moved))
    chosen = np.array([solve(costs)[1] for costs in rest @ moved.mT])
    dealt[groups] = np.take_along_axis(groups, chosen, axis=1)
    return dealt


def aligned(widths: np.ndarray) -> np.ndarray:
    """Returns the widths rounded up to a positive multiple of the alignment."""
    return (np.ceil(np.maximum(widths, 1) / _ALIGNMENT) * _ALIGNMENT).astype(int)


def choose_shapes(
    needs: Int[np.ndarray, "batches streams"], count: int
) -> Int[np.ndarray, "shapes streams"]:
    """Returns at most `count` sets of widths, cheapest first. The last fits all of `needs`."""
    levels = aligned(np.quantile(needs, np.linspace(0.3, 1, 15), axis=0))
    # Each level of the decoder's width, with each level of the others'.
    candidates = np.array([[own[0], *others[1:]] for own in levels for others in levels])
    costs = _sizes(candidates, needs.mean(0)).sum(1)
    fits = (needs <= candidates[:, None]).all(-1)
    paid = np.where(fits, costs[:, None], np.inf)
    chosen = [len(candidates) - 1]
    for _ in range(count - 1):
        savings = np.maximum(paid[chosen].min(0) - paid, 0).sum(1)
        if savings.any():
            chosen.append(int(savings.argmax()))
    return candidates[sorted(chosen, key=costs.__getitem__)]


def _sizes(lengths: Int[np.ndarray, "n streams"], means: np.ndarray) -> np.ndarray:
    """Returns all streams' lengths on one scale, as integers so that hosts break ties alike."""
    sizes = lengths / np.maximum(means, 1)
    sizes[:, 0] *= _DECODER_PRIORITY
    return np.rint(sizes * 1024).astype(np.int64)


def fit(shapes: Int[np.ndarray, "shapes streams"], need: Widths) -> Widths:
    """Returns the cheapest shape that is wide enough. For an outlier, the widest one grows."""
    for widths in shapes:
        if (need <= widths).all():
            return widths
    while (need > widths).any():
        widths = aligned(widths * 1.25)
    return widths
