"""Puts drawn values together with the cells that the user gave."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cyclekeras.cygen.tables.columns.base import as_cells, cell_fault
from cyclekeras.cygen.tables.columns.categories import CategoryColumn
from cyclekeras.cygen.tables.schema import Schema, Values
from cyclekeras.errors import InputError, tell


def as_rows(table: Any) -> pd.DataFrame:
    """A DataFrame with at least one row. A dict of single cells, or a Series, is one row."""
    is_row = isinstance(table, Mapping) and not any(map(pd.api.types.is_list_like, table.values()))
    frame = pd.DataFrame([table] if is_row or isinstance(table, pd.Series) else table)
    if not len(frame):
        raise InputError("the table has no rows")
    return frame


def check_given(schema: Schema, given: pd.DataFrame, values: Values) -> None:
    """Refuses what no row can agree with."""
    places = schema.match(given, partial=True)
    for place, index in places.items():
        column = schema.columns[place]
        if isinstance(column, CategoryColumn) and (new := values[place] == column.other).any():
            known = ", ".join(column.bin_names[:20]) + ", ..." * (len(column.labels) > 20)
            cause = f"which is none of {known}"
            fault = cell_fault(column.name, given.iloc[:, index], new, cause)
            if not column.counts[column.other]:
                raise fault
            tell(f"{fault}; it is taken for a rare category")
    for lower, upper, _ in schema.ordered_pairs:
        if (wrong := values[lower] > values[upper]).any():
            cause = f"but it is never below {schema.names[lower]!r}"
            raise cell_fault(schema.names[upper], given.iloc[:, places[upper]], wrong, cause)


def new_rows(schema: Schema, values: Values, given: pd.DataFrame) -> pd.DataFrame:
    """The rows with these values. What has no value of its own is taken from `given`."""
    columns = [column.cells(value) for column, value in zip(schema.columns, values, strict=True)]
    for place, index in schema.match(given, partial=True).items():
        column, own = schema.columns[place], as_cells(given.iloc[:, index])
        lost = column.is_withheld | columns[place].isna().to_numpy()
        columns[place] = _replaced(columns[place], lost & own.notna().to_numpy(), own)
    return pd.concat(columns, axis=1)


def filled_rows(schema: Schema, frame: pd.DataFrame, before: Values, after: Values) -> pd.DataFrame:
    """The frame, with a cell wherever `after` has a value that `before` lacks."""
    filled = frame.copy()
    for place, index in schema.match(frame).items():
        if (new := np.isnan(before[place]) & ~np.isnan(after[place])).any():
            cells = schema.columns[place].cells(np.where(new, after[place], np.nan))
            filled.isetitem(index, _replaced(frame.iloc[:, index], new, cells).array)
    return filled


def _replaced(cells: pd.Series, where: np.ndarray, others: pd.Series) -> pd.Series:
    """In the dtype of `cells`, unless that would change one of the `others`."""
    if not where.any():
        return cells
    mixed = np.where(where, others.to_numpy(object), cells.to_numpy(object))
    merged = pd.Series(mixed, cells.index, object, cells.name)
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        typed = merged.astype("category" if cells.dtype == "category" else cells.dtype)
        if list(typed[where]) == list(merged[where]):
            return typed
    return merged.infer_objects()
