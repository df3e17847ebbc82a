"""Tells a column's type from its name and its cells."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cyclekeras.cygen.tables.columns.base import Column, as_cells, cell_fault, type_flag
from cyclekeras.cygen.tables.columns.binning import FEWEST_NUMBERS
from cyclekeras.cygen.tables.columns.categories import CategoryColumn, WithheldColumn
from cyclekeras.cygen.tables.columns.date_formats import find_format
from cyclekeras.cygen.tables.columns.dates import OBJECT_FORMATS, DateColumn
from cyclekeras.cygen.tables.columns.numbers import NumberColumn
from cyclekeras.errors import InputError

TYPES = ("category", "number", "date", "identifier", "text")

_NAMES_IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|uuid|guid|ssn|iban|passport|e?mail|(tele)?phone)([\W_]?(no|number|address))?"
    r"|((first|last|full|sur|user|customer|patient)[\W_]?)?name"
)
_PERSONAL = r"[^@\s]+@[^@\s]+\.\w+|[0-9a-fA-F-]{32,36}"
_MOST_CODES = 100
"""Up to so many values that repeat, a column called store_id holds categories."""
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_LONG_TEXT = 60


def infer_column(name: str, cells: Any, kind: str | None = None) -> Column:
    """The type of a Series or list, with its bins.

    Args:
        kind: One of category, number, date, identifier and text, or a `strftime` format. None
            infers it.

    Example:
        >>> ck.tables.infer_column("paid", ["14:30", "09:05"] * 5).description
        'time, as %H:%M'
    """
    if kind is not None and kind not in TYPES and "%" not in str(kind):
        choices = f"{', '.join(TYPES)} or a date's format such as %d/%m/%Y"
        raise InputError(f"column {name!r} cannot be of type {kind!r}; choose {choices}")
    cells = as_cells(cells)
    if pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer", "bytes"):
        cells = cells.astype("str")
    kind = kind or (_kind_of(name, cells) if cells.count() else "empty")
    if kind in ("identifier", "text", "empty"):
        return WithheldColumn.of(name, cells, kind)
    if kind == "category":
        if (column := CategoryColumn.of(name, cells)).labels:
            return column
    elif cells.count() >= FEWEST_NUMBERS:
        if kind == "number":
            return NumberColumn.of(name, cells if cells.dtype.kind != "O" else _as_numbers(cells))
        return DateColumn.of(name, cells, None if kind == "date" else kind)
    return WithheldColumn.of(name, cells, "empty")


def _kind_of(name: str, cells: pd.Series) -> str:
    filled = cells.dropna()
    content, distinct = pd.api.types.infer_dtype(filled), filled.nunique()
    if cells.dtype.kind in "Mm" or content in OBJECT_FORMATS:
        return "date"
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if _NAMES_IDENTIFIER.fullmatch(words):
        return "identifier" if distinct > min(_MOST_CODES, len(filled) / 2) else "category"
    if content in _NUMBERS:
        return "identifier" if distinct == len(filled) and _are_serial(filled) else "number"
    if content == "boolean":
        return "category"
    if spelling := find_format(name, cells):
        return spelling
    text = filled.astype("str").drop_duplicates()
    if distinct > 20 and not text.str.match(r"0\d").any():
        stray = pd.to_numeric(text, errors="coerce").isna()
        if not stray.any():
            return _kind_of(name, pd.to_numeric(filled.astype("str")))
        if min(stray.mean(), filled.isin(text[stray]).mean()) < 0.05:
            fix = f"write a number, leave it empty, or give {type_flag(name, 'category')}"
            raise cell_fault(name, cells, cells.isin(text[stray]), f"among numbers; {fix}")
    if text.str.fullmatch(_PERSONAL).mean() > 0.5:
        return "identifier"
    if distinct > len(filled) / 2 or (
        distinct > _MOST_CODES and text.str.len().mean() > _LONG_TEXT
    ):
        return "text" if text.str.contains(" ").mean() > 0.5 else "identifier"
    return "category"


def _are_serial(numbers: pd.Series) -> bool:
    """Whether distinct numbers count rows, or are long codes of one length."""
    values = np.sort(numbers.to_numpy(float))
    if len(values) < FEWEST_NUMBERS or not np.isfinite(values).all() or np.any(values % 1):
        return False
    low, high = (str(int(value)) for value in values[[0, -1]])
    is_unix_time = len(low) in (10, 13) and high.startswith("1")
    is_long_code = values[0] >= 1e7 and len(low) == len(high) and not is_unix_time
    return bool(is_long_code or np.mean(np.diff(values) == 1) > 0.8)


def _as_numbers(cells: pd.Series) -> pd.Series:
    """Unchanged if a cell is no number, so that the column can name it."""
    numbers = pd.to_numeric(cells.astype(object), errors="coerce")
    return numbers if numbers.count() == cells.count() else cells
