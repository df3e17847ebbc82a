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
_ROUNDED_DECIMALS = range(3, 10)
_CHUNK_CELLS = 50_000


@dataclasses.dataclass(frozen=True)
class RoundedTable:
    """Probabilities, each standing for any value between `low` and `high`."""

    values: np.ndarray
    tolerance: float

    @property
    def low(self) -> np.ndarray:
        """Zero or below where the true value may be zero."""
        return self.values * (1 - RELATIVE_TOLERANCE) - self.tolerance

    @property
    def high(self) -> np.ndarray:
        return self.values * (1 + RELATIVE_TOLERANCE) + self.tolerance

    def block(self, rows: np.ndarray, columns: np.ndarray) -> "RoundedTable":
        if (len(rows), len(columns)) == self.values.shape:
            return self
        return RoundedTable(self.values[np.ix_(rows, columns)], self.tolerance)

    def unnormalised(self, axis: int) -> np.ndarray:
        """Where the sum along `axis` is neither 0 nor, within the tolerance, 1."""
        sums = self.values.sum(axis)
        slack = self.tolerance * self.values.shape[axis] + RELATIVE_TOLERANCE
        return np.flatnonzero((np.abs(sums - 1) > slack) & (sums > 0))


def rounding_tolerance(values: np.ndarray) -> float:
    """Half a unit of the table's last decimal (the third at least); 0 if it is not rounded."""
    # In chunks, so that most tables fail on the first. The margin allows for float32 storage.
    chunks = np.array_split(values, 1 + values.size // _CHUNK_CELLS)
    for decimals in _ROUNDED_DECIMALS:
        if all(np.all(np.abs(x - x.round(decimals)) <= 1e-7 * x) for x in chunks):
            return 0.5 / 10**decimals
    return 0.0


def conditional_table(
    table: npt.ArrayLike | RoundedTable,
    of: Literal["x", "z"],
    tolerance: float | None = None,
    path: str | os.PathLike[str] | None = None,
) -> RoundedTable:
    """Check p(x|z) (`of="x"`) or q(z|x) (`of="z"`), with a row per x and a column per z.

    A row or column of zeros is allowed: it marks a condition that never occurs.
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
            entry = f"{values[row, column]:g}, at row {row + 1}, column {column + 1}"
            raise InputError(f"{name} has a {fault} entry, {entry}", path)
    if not values.any():
        raise InputError(f"{name} holds only zeros", path)
    if tolerance is not None and not 0 <= tolerance < values.max():
        raise InputError(f"the tolerance must be at least 0 and below {name}'s largest entry")
    rounded = RoundedTable(values, rounding_tolerance(values) if tolerance is None else tolerance)
    if (wrong := rounded.unnormalised(axis)).size:
        raise InputError(_sum_message(rounded, name, axis, int(wrong[0])), path)
    return rounded


def _sum_message(table: RoundedTable, name: str, axis: int, index: int) -> str:
    line, other = ("column", "row") if axis == 0 else ("row", "column")
    total = table.values.sum(axis)[index]
    message = f"each {line} of {name} must sum to 1, but {line} {index + 1} sums to {total:.6g}"
    if not table.unnormalised(1 - axis).size:
        return (
            f"{message}. It sums the wrong way, to 1 in each {other}: transpose it or swap the "
            "two tables (both have a row per x and a column per z)"
        )
    if not RoundedTable(table.values, 0.005).unnormalised(axis).size:
        return f"{message}. If it is rounded to two decimals, set the tolerance to 0.005"
    if not RoundedTable(table.values / 100, 0.005).unnormalised(axis).size:
        return f"{message}. Divide percentages by 100"
    return message
