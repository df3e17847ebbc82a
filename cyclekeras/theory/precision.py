"""Conditional tables as people write them down: each entry known only to its last decimal."""

import dataclasses
import os
from typing import Literal

import numpy as np
import numpy.typing as npt

from cyclekeras.errors import InputError

# Covers float32 arithmetic and files written with six significant digits.
RELATIVE_TOLERANCE = 1e-5
# Shorter entries, such as 0.5 or 0.25, are far more often exact than rounded.
_TYPED_DECIMALS = range(3, 10)
_CACHED_CELLS = 50_000


@dataclasses.dataclass(frozen=True)
class RoundedTable:
    """Probabilities, each standing for any value between `low` and `high`."""

    values: np.ndarray
    tolerance: float

    # These work in place: in a large table, fresh memory costs more than the arithmetic.
    @property
    def low(self) -> np.ndarray:
        low = self.values * (1 - RELATIVE_TOLERANCE)
        low -= self.tolerance
        return np.maximum(low, 0, out=low)

    @property
    def high(self) -> np.ndarray:
        high = self.values * (1 + RELATIVE_TOLERANCE)
        high += self.tolerance
        return high

    @property
    def surely_positive(self) -> np.ndarray:
        return self.values > self.tolerance / (1 - RELATIVE_TOLERANCE)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> "RoundedTable":
        if (len(rows), len(columns)) == self.values.shape:
            return self
        return RoundedTable(self.values[np.ix_(rows, columns)], self.tolerance)

    def misfit_sums(self, axis: int) -> np.ndarray:
        """The lines along `axis` that can be neither a distribution nor all zeros."""
        sums = self.values.sum(axis)
        slack = self.tolerance * self.values.shape[axis] + RELATIVE_TOLERANCE
        return np.flatnonzero((np.abs(sums - 1) > slack) & (sums > 0))


def rounding_tolerance(values: np.ndarray) -> float:
    """Half a unit of the table's last decimal (the third at least); 0 if it is not rounded."""

    def has_at_most(decimals: int, entries: np.ndarray) -> bool:
        # The margin lets decimals that were stored as float32 through.
        return bool(np.all(np.abs(entries - entries.round(decimals)) <= 1e-7 * entries))

    bands = np.array_split(values, 1 + values.size // _CACHED_CELLS)
    for decimals in _TYPED_DECIMALS:
        if all(has_at_most(decimals, band) for band in bands):
            return 0.5 / 10**decimals
    return 0.0


def conditional_table(
    table: npt.ArrayLike | RoundedTable,
    of: Literal["x", "z"],
    tolerance: float | None = None,
    path: str | os.PathLike[str] | None = None,
) -> RoundedTable:
    """Check p(x|z) (`of="x"`) or q(z|x) (`of="z"`), with a row per x and a column per z.

    A line of zeros is allowed: it marks a condition that never occurs.
    """
    if isinstance(table, RoundedTable):
        return table
    name, axis = ("p(x|z)", 0) if of == "x" else ("q(z|x)", 1)
    try:
        values = np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular table of numbers", path) from None
    if values.ndim != 2 or not values.size:
        cause = f"{name} needs a row per x and a column per z, but has shape {values.shape}"
        raise InputError(cause, path)
    for fault, cells in (("non-finite", ~np.isfinite(values)), ("negative", values < 0)):
        if cells.any():
            row, column = np.argwhere(cells)[0]
            place = f"row {row + 1}, column {column + 1}"
            raise InputError(
                f"{name} has a {fault} entry, {values[row, column]:g}, at {place}", path
            )
    if not values.any():
        raise InputError(f"{name} holds only zeros", path)
    if tolerance is not None and not 0 <= tolerance < values.max():
        raise InputError(f"the tolerance must be at least 0 and below {name}'s largest entry")
    rounded = RoundedTable(values, rounding_tolerance(values) if tolerance is None else tolerance)
    if (misfits := rounded.misfit_sums(axis)).size:
        raise InputError(_sum_message(rounded, name, axis, int(misfits[0])), path)
    return rounded


def _sum_message(table: RoundedTable, name: str, axis: int, index: int) -> str:
    line, other = ("column", "row") if axis == 0 else ("row", "column")
    total = table.values.sum(axis)[index]
    message = f"each {line} of {name} must sum to 1, but {line} {index + 1} sums to {total:.6g}"
    if not table.misfit_sums(1 - axis).size:
        return (
            f"{message}. It sums the wrong way, to 1 in each {other}: transpose it or swap the "
            "two tables (both have a row per x and a column per z)"
        )
    if not RoundedTable(table.values, 0.005).misfit_sums(axis).size:
        return f"{message}. If it is rounded to two decimals, set the tolerance to 0.005"
    if not RoundedTable(table.values / 100, 0.005).misfit_sums(axis).size:
        return f"{message}. Divide percentages by 100"
    return message
