"""Finds what bins alone would blur: orders between columns, small gaps, and weekly rhythms."""

import graphlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cyclekeras.backend import Tensor
from cyclekeras.cygen.tables.columns.dates import DAY, DateColumn
from cyclekeras.cygen.tables.columns.numbers import NumberColumn

type Numbers = Mapping[int, NumberColumn]
"""The columns of numbers and dates, by their place in the table."""

_FEWEST_PAIRS = 15
_FIRST_ROWS = 200
_TIGHT = 0.25
"""A gap is modelled if it varies this much less than the later column does."""
_RHYTHM_CELLS = 28
_PERIODS_SEEN = 6


class Order(NamedTuple):
    """In every row that has both, one column is below the other, or unless `strict` equal to it."""

    lower: int
    upper: int
    strict: bool


class Gap(NamedTuple):
    """The amount by which one column exceeds another."""

    lower: int
    upper: int

    def measure(self, values: Sequence[Tensor], xp: Any = np) -> Tensor:
        return values[self.upper] - values[self.lower]


class Phase(NamedTuple):
    """A date's place within its week or its day, in seconds."""

    place: int
    period: float

    def measure(self, values: Sequence[Tensor], xp: Any = np) -> Tensor:
        return values[self.place] - xp.floor(values[self.place] / self.period) * self.period


def find_orders(numbers: Numbers, values: Sequence[np.ndarray]) -> list[Order]:
    """The orders that the ranges alone do not ensure. A column is `upper` before it is `lower`."""
    places = [place for place, column in numbers.items() if np.ptp(column.range)]
    first = np.array([values[place][:_FIRST_ROWS] for place in places])
    found = {}
    for lower, row in zip(places, first, strict=True):
        for upper in (places[index] for index in np.flatnonzero(~(row > first).any(axis=1))):
            a, b = numbers[lower], numbers[upper]
            if a is b or a.kind != b.kind or a.range[1] < b.range[0] or (upper, lower) in found:
                continue
            gaps = values[upper] - values[lower]
            if len(gaps := gaps[~np.isnan(gaps)]) >= _FEWEST_PAIRS and gaps.min() >= 0:
                found[lower, upper] = Order(lower, upper, bool(gaps.min() > 0))
    while True:
        below: dict[int, list[int]] = {}
        for lower, upper in found:
            below.setdefault(upper, []).append(lower)
        try:
            ranked = list(graphlib.TopologicalSorter(below).static_order())
            return sorted(found.values(), key=lambda order: ranked.index(order.upper))
        except graphlib.CycleError as cycle:  # Each pair is filled in rows of its own.
            del found[cycle.args[1][0], cycle.args[1][1]]


def find_gaps(orders: Sequence[Order], values: Sequence[np.ndarray]) -> list[Gap]:
    """For each column that follows others closely, the gap to the closest."""
    closest: dict[int, tuple[float, Gap]] = {}
    for lower, upper, _ in orders:
        gap = Gap(lower, upper)
        spread = float(np.nanstd(gap.measure(values)))
        if spread < closest.get(upper, (_TIGHT * np.nanstd(values[upper]),))[0]:
            closest[upper] = spread, gap
    return [gap for _, gap in closest.values()]


def find_phase(place: int, column: NumberColumn, values: Sequence[np.ndarray]) -> Phase | None:
    """The week or the day, if the dates span many and keep to some parts of it."""
    if not isinstance(column, DateColumn) or not column.has_date:
        return None
    for period in (7 * DAY, DAY) if column.has_time else (7 * DAY,):
        if np.ptp(column.range) < _PERIODS_SEEN * period:
            continue
        phase, cells = Phase(place, float(period)), _RHYTHM_CELLS if column.has_time else 7
        # Spikes are drawn as they are, and would pass for a rhythm.
        seconds = phase.measure(values)[~column.is_spike(values[place])]
        counts = np.histogram(seconds[~np.isnan(seconds)], cells, (0, period))[0]
        chi_square = np.sum((counts - counts.mean()) ** 2) / max(counts.mean(), 1)
        return phase if chi_square > 3 * cells else None
    return None
