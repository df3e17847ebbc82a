"""Divides numbers into bins, without keeping any number that few rows have.

All of it counts in ticks: whole multiples of the column's smallest step. An edge lies half a tick
beside a round number, so it is no row's value.
"""

import math
from typing import NamedTuple

import numpy as np

from cyclekeras.cygen.tables.columns.base import FEWEST_ROWS

MOST_BINS = 64
FEWEST_NUMBERS = 2 * FEWEST_ROWS

_DIGITS = 15
"""Float64 holds every whole number of this many digits."""
_STEPS = 86_400 * 10**9
"""A step divides this: 5, 100, a minute, a day."""
_MOST_SPIKES = 1_000
_SPREADS_PER_BIN = 4
_WEIGHT_OF_WIDTH = 0.3
"""Bins of equal mass alone would be very wide where rows are sparse."""


class Histogram(NamedTuple):
    """Bins, and within them spikes at frequent ticks and even spreads of the other rows."""

    edges: np.ndarray
    spikes: np.ndarray
    """A tick and its rows, on each line."""
    spreads: np.ndarray
    """Two edges and the rows between them, on each line."""


def find_grid(numbers: np.ndarray) -> tuple[int, int]:
    """The decimals and the step: each number is `tick * step / 10**decimals`."""
    inner = np.unique(np.sort(numbers)[FEWEST_ROWS - 1 : 1 - FEWEST_ROWS])
    most = _DIGITS - 1 - math.floor(math.log10(np.abs(inner).max() or 1))
    fitting = (d for d in range(most) if np.array_equal(np.round(inner, d), inner))
    decimals = next(fitting, most)
    whole = np.round(inner * 10.0**decimals).astype(np.int64)
    return decimals, math.gcd(int(np.gcd.reduce(whole)), _STEPS) if len(inner) > 1 else 1


def find_histogram(ticks: np.ndarray) -> Histogram:
    """The range ends short of the two most extreme rows on each side, or a few more."""
    ticks = np.sort(ticks)
    low = -_roundest(-ticks[FEWEST_ROWS - 1], -ticks[2])
    high = _roundest(ticks[-FEWEST_ROWS], ticks[-3])
    distinct, counts = np.unique(ticks, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[:_MOST_SPIKES]
    frequent = np.sort(frequent[counts[frequent] >= FEWEST_ROWS])
    rest = np.clip(ticks[~np.isin(ticks, distinct[frequent])], low, high)

    bins = min(MOST_BINS, math.ceil(len(ticks) ** 0.5 / 2))
    edges = _edges(np.clip(ticks, low, high), low - 0.5, high + 0.5, bins)
    spreads: list[tuple[float, float, int]] = []
    places = np.searchsorted(rest, edges)
    for start, end, inside in zip(edges, edges[1:], np.split(rest, places[1:-1]), strict=False):
        if len(inside) >= FEWEST_ROWS:
            cuts = _edges(inside, start, end, min(_SPREADS_PER_BIN, len(inside) // 20))
            spreads += zip(cuts, cuts[1:], np.diff(np.searchsorted(inside, cuts)), strict=False)
    spikes = np.column_stack([distinct[frequent], counts[frequent]])
    return Histogram(edges, spikes, np.reshape(spreads, (-1, 3)))


def _edges(ticks: np.ndarray, start: float, end: float, bins: int) -> np.ndarray:
    """Edges for about so many bins of the sorted ticks, each with enough rows."""
    distinct, counts = np.unique(ticks, return_counts=True)
    if bins < 2 or len(distinct) < 2:
        return np.array([start, end])
    # A frequent tick weighs as one bin, which leaves the other bins to the other rows.
    ranked = np.sort(counts)[::-1]
    heavy = np.arange(min(bins, len(ranked)))
    level = ((len(ticks) - np.cumsum(ranked)[heavy] + ranked[heavy]) / (bins - heavy)).min()
    mass = np.cumsum(np.minimum(counts, level))
    width = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    position = (1 - _WEIGHT_OF_WIDTH) * mass / mass[-1] + _WEIGHT_OF_WIDTH * width
    alone = np.flatnonzero(counts >= max(level, FEWEST_ROWS))
    firsts = np.r_[np.searchsorted(position, np.arange(1, bins) / bins), alone, alone + 1]
    firsts = np.unique(np.clip(firsts, 1, len(distinct) - 1))

    # An edge may pass a rare tick on either side, to reach a rounder number.
    rare = counts < FEWEST_ROWS
    below = distinct[np.maximum(firsts - 1 - rare[firsts - 1], 0)]
    above = distinct[np.minimum(firsts + rare[firsts], len(distinct) - 1)]
    cuts = np.unique(_roundest(below + 1, above)) - 0.5
    edges, used = [start], 0
    for cut, rows in zip(cuts, np.searchsorted(ticks, cuts), strict=True):
        if min(rows - used, len(ticks) - rows) >= FEWEST_ROWS:
            edges.append(cut)
            used = rows
    return np.array([*edges, end])


def _roundest(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The first tick from `low` to `high` among those that end in the most zeros."""
    best = low
    for unit in np.outer(10.0 ** np.arange(_DIGITS + 1), [1, 5]).ravel():
        multiple = np.ceil(low / unit) * unit
        best = np.where(multiple <= high, multiple, best)
    return best
