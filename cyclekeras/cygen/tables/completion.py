"""Turns the values drawn for each field into rows that keep the schema's relations."""

from typing import Any

import numpy as np

from cyclekeras.backend import Tensor
from cyclekeras.cygen.tables.columns.numbers import NumberColumn
from cyclekeras.cygen.tables.schema import Schema, Values


def complete(schema: Schema, given: Values, drawn: Values, xp: Any = np) -> Values:
    """The given value of each column, and where that is NaN one made from the drawn fields."""
    fixed = [~xp.isnan(value) for value in given]
    values = [xp.where(fixed[p], given[p], drawn[p]) for p in range(len(given))]

    def replace(place: int, wanted: Tensor, keep: Tensor) -> None:
        keep = keep | xp.isnan(wanted) | xp.isnan(values[place])
        values[place] = xp.where(keep, values[place], schema.numbers[place].snapped(wanted, xp))

    for field, phase in schema.phase_fields.items():
        value, column = values[phase.place], schema.numbers[phase.place]
        moved = drawn[field] + xp.round((value - drawn[field]) / phase.period) * phase.period
        low, high = column.range
        moved = xp.where(moved < low, moved + phase.period, moved)
        moved = xp.where(moved > high, moved - phase.period, moved)
        replace(phase.place, moved, fixed[phase.place] | column.is_spike(value, xp))

    # A given end settles its start. Otherwise the start settles the end.
    settled = list(fixed)
    for field, (lower, upper) in reversed(schema.gap_fields.items()):
        replace(lower, values[upper] - drawn[field], settled[lower] | ~settled[upper])
        settled[lower] = settled[lower] | settled[upper]
    for field, (lower, upper) in schema.gap_fields.items():
        replace(upper, values[lower] + drawn[field], settled[upper])
    return _in_order(schema, values, fixed, xp)


def _in_order(schema: Schema, values: Values, fixed: list[Tensor], xp: Any) -> Values:
    """Moves drawn values as little as their orders need. A comparison with NaN is false."""
    ceilings = {
        place: xp.where(fixed[place] | xp.isnan(values[place]), values[place], column.range[1])
        for place, column in schema.numbers.items()
    }
    for lower, upper, strict in reversed(schema.ordered_pairs):
        most = -_next_up(schema.numbers[lower], -ceilings[upper], strict, xp)
        ceilings[lower] = xp.where(~fixed[lower] & (ceilings[lower] > most), most, ceilings[lower])
        values[lower] = xp.where(values[lower] > ceilings[lower], ceilings[lower], values[lower])
    for lower, upper, strict in schema.ordered_pairs:
        least = _next_up(schema.numbers[upper], values[lower], strict, xp)
        values[upper] = xp.where(~fixed[upper] & (values[upper] < least), least, values[upper])
    return values


def _next_up(column: NumberColumn, bounds: Tensor, strict: bool, xp: Any) -> Tensor:
    """The first value on the column's grid that is above each bound, or unless `strict` at it."""
    ticks = column.ticks(bounds, xp)
    nearest = column.of_ticks(ticks)
    too_low = nearest <= bounds if strict else nearest < bounds
    return xp.where(too_low, column.of_ticks(ticks + 1.0), nearest)
