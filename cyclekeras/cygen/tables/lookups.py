"""Columns that another one settles, as a city settles its country.

A network would only come near such a rule, and from few rows not very near.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.cygen.tables.columns.base import FEWEST_ROWS, UNKNOWN, Column

_FIRST_ROWS = 300
_EVIDENCE = 20
"""The rows that would break the rule if the two columns were independent."""
_PENALTY = 14.0
"""In nats. It is finite, so that a row which breaks the rule can still be given and scored."""


class Lookup(NamedTuple):
    """For each bin of the column `key`, the one bin that filled cells of `result` have, if any."""

    key: int
    result: int
    table: Sequence[int]

    def penalty(self, place: int, bins: Sequence[Tensor], result: Column) -> Tensor:
        """What to take off the logits of one of the two columns, given the other's known bins."""
        table = np.array([UNKNOWN, *self.table], "int32")
        if place == self.key:
            expected, found = table[None, 1:], bins[self.result][:, None]
        else:
            expected = ops.take(table, bins[self.key] + 1)[:, None]
            found = np.arange(result.size, dtype="int32")[None]
        applies = ops.logical_and(expected != UNKNOWN, (found != UNKNOWN) & (found != result.empty))
        return _PENALTY * ops.cast(applies & ops.not_equal(expected, found), "float32")


def find_lookups(columns: Sequence[Column], bins: np.ndarray) -> list[Lookup]:
    """For each column that others settle in every row, the largest of those."""
    found: dict[int, Lookup] = {}
    empties = np.array([column.empty for column in columns])
    for key in sorted(range(len(columns)), key=lambda place: -columns[place].size):
        rows = bins[:_FIRST_ROWS][bins[:_FIRST_ROWS, key] < columns[key].other, : len(columns)]
        rows = rows[np.argsort(rows[:, key])]
        first, second = (x[rows[1:, key] == rows[:-1, key]] for x in (rows[1:], rows[:-1]))
        clashes = (first != second) & (first != empties) & (second != empties)
        for result in map(int, np.flatnonzero(~clashes.any(axis=0))):
            is_new = result not in (key, *found) and not (key in found and found[key].key == result)
            if is_new and (table := _table(columns[key], columns[result], bins[:, [key, result]])):
                found[result] = Lookup(key, result, table)
    return list(found.values())


def _table(key: Column, result: Column, pairs: np.ndarray) -> list[int] | None:
    keys, results = pairs[(pairs[:, 0] < key.other) & (pairs[:, 1] != result.empty)].T
    table = np.full(key.size, UNKNOWN)
    table[keys] = results
    shares = np.bincount(results) / max(len(results), 1)
    if np.any(table[keys] != results) or np.sum(1 - shares[results]) < _EVIDENCE:
        return None
    # An entry that rests on few rows would tell of them.
    table[np.bincount(keys, minlength=key.size) < FEWEST_ROWS] = UNKNOWN
    return table.tolist()
