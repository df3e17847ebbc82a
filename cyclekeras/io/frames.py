"""DataFrames and dicts of columns, whose columns go by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array

type Columns = Sequence[str | int] | None

LABEL_KEYS = ("label", "labels")
"""Entries of a dict that hold classes rather than data."""


def is_frame(data: Any) -> bool:
    """Whether this is a pandas DataFrame or Series, told without importing pandas."""
    return hasattr(data, "iloc")


def column_names(data: Any) -> list[Any] | None:
    """Of a DataFrame, or of a dict with a vector for each column. Otherwise None."""
    if isinstance(data, Mapping):
        names = [name for name in data if name not in LABEL_KEYS]
        return names if names and all(len(np.shape(data[name])) == 1 for name in names) else None
    if not hasattr(data, "columns") or not is_frame(data):
        return None
    return [name if isinstance(name, int) else str(name) for name in data.columns.tolist()]


def by_name(data: Any, columns: Columns, ops: Any = np) -> Any:
    """The `columns` of a DataFrame or dict side by side, or the one array of a dict.

    Anything else is returned as it is. `ops` is NumPy's, or for tensors Keras's.
    """
    names = column_names(data)
    if isinstance(data, Mapping):
        if not columns or not (names or columns[0] in data):
            return _only_array(data)
        return ops.stack([_column(data, name, ops) for name in columns], -1)
    if names is None:
        return data.to_numpy() if is_frame(data) else data
    if len(set(names)) < len(names):
        raise InputError(f"two columns have the same name, among {names}")
    found = dict(zip(names, (column for _, column in data.items()), strict=True))
    # Columns that are only numbered go by their order.
    return by_name(found, columns if columns and names != list(range(len(names))) else names)


def as_frame(values: np.ndarray, columns: Columns, prefix: str, rows_of: Any = None) -> Any:
    """A DataFrame with these columns, or else numbered ones, and the index of `rows_of`."""
    import pandas as pd  # Slow to import.

    values = values.reshape(len(values), -1)
    names = columns or numbered(prefix, values.shape[1])
    return pd.DataFrame(values, getattr(rows_of, "index", None), list(names))


def like_input(values: np.ndarray, given: Any, prefix: str, columns: Columns = None) -> Any:
    """A result for the rows `given`: as a DataFrame if they came as one."""
    return as_frame(values, columns, prefix, given) if is_frame(given) else values


def numbered(prefix: str, count: int) -> list[str]:
    """Names such as z1, z2."""
    return [f"{prefix}{index + 1}" for index in range(count)]


def _only_array(data: Mapping[str, Any]) -> Any:
    if len(names := [name for name in data if name not in LABEL_KEYS]) != 1:
        raise InputError(
            f"the model has no names for its columns, so it takes one array, not {names}"
        )
    return data[names[0]]


def _column(found: Mapping[Any, Any], name: Any, ops: Any) -> Any:
    if name not in found:
        raise InputError(f"no column is called {name!r}; the data has {list(found)}")
    column = np.asarray(found[name]) if ops is np else found[name]
    if not (column.dtype.kind in "biuf" if ops is np else ops.dtype(column) != "string"):
        raise InputError(f"column {name!r} does not hold numbers; drop it or code it as numbers")
    return column.astype(float) if ops is np else ops.cast(column, "float32")


def as_table(data: Any) -> Array:
    """An `Array`, from one of those, a DataFrame or plain rows."""
    if isinstance(data, Array):
        return data
    return Array(np.asarray(by_name(data, names := column_names(data))), names)
