"""Rows of strings, to and from values, in TensorFlow's own ops."""

import numpy as np
import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.cygen.tables.columns.base import Column
from cyclekeras.cygen.tables.columns.categories import CategoryColumn, key_of
from cyclekeras.cygen.tables.columns.dates import DateColumn
from cyclekeras.cygen.tables.columns.numbers import NumberColumn
from cyclekeras.cygen.tables.export import array_ops as xp
from cyclekeras.cygen.tables.export import iso_dates
from cyclekeras.cygen.tables.schema import Schema, Values
from cyclekeras.serving.request_checks import Checks

_NUMBER = r"[+-]?(\d{1,24}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,3})?"


class Cells:
    """A row is a string for each column, with "" for an empty cell."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        # One table serves all the columns, so a key starts with its column's place.
        places = {
            f"{place} {spelling(label)}": float(index)
            for spelling in (key_of, str)
            for place, column in enumerate(schema.columns)
            if isinstance(column, CategoryColumn)
            for index, label in enumerate(column.labels)
        } | {"": -1.0}
        entries = tf.lookup.KeyValueTensorInitializer([*places], np.array([*places.values()]))
        self.table = tf.lookup.StaticHashTable(entries, np.float64(-1))

    def read(self, rows: Tensor) -> tuple[Values, Checks]:
        """The values, with NaN for a bad cell too, and the checks that such a row fails."""
        values, checks = [], {}
        for place, column in enumerate(self.schema.columns):
            empty, found = rows[:, place] == "", self._values(place, column, rows[:, place])
            fine = tf.math.is_finite(found)
            values.append(xp.where(fine & ~empty, found, np.nan))
            if isinstance(column, NumberColumn):
                what = "date or time in ISO 8601" if _is_iso(column) else "number"
                checks[f"column {column.name!r} holds no {what}"] = fine | empty
        return values, checks

    def write(self, values: Values, rows: Tensor) -> Tensor:
        """The rows, with these values in their empty cells."""
        cells = []
        for column, value in zip(self.schema.columns, values, strict=True):
            text = _spelt(column, xp.where(xp.isnan(value), 0.0, value))
            cells.append(tf.where(xp.isnan(value), "", text))
        return tf.where(rows == "", tf.stack(cells, axis=1), rows)

    def _values(self, place: int, column: Column, cells: Tensor) -> Tensor:
        if isinstance(column, DateColumn) and _is_iso(column):
            return iso_dates.parse(column, cells)
        if isinstance(column, NumberColumn):
            fits = tf.strings.regex_full_match(cells, _NUMBER)
            return tf.strings.to_number(tf.where(fits, cells, "nan"), tf.float64)
        if column.is_withheld:
            return tf.zeros_like(cells, tf.float64)
        folded = tf.strings.regex_replace(tf.strings.lower(cells, "utf-8"), r"\.0$", "")
        exact, alike = (self.table.lookup(f"{place} " + key) for key in (cells, folded))
        return xp.where(exact >= 0, exact, xp.where(alike >= 0, alike, float(column.other)))


def _is_iso(column: Column) -> bool:
    """A duration is a number of seconds."""
    return isinstance(column, DateColumn) and not column.dtype.startswith("timedelta")


def _spelt(column: Column, values: Tensor) -> Tensor:
    if isinstance(column, DateColumn) and _is_iso(column):
        return iso_dates.spell(column, values)
    if isinstance(column, NumberColumn):
        return tf.strings.as_string(values + 0.0, precision=max(column.decimals, 0))
    labels = [""] if column.is_withheld else column.bin_names
    return tf.gather([*labels, ""], tf.cast(values, tf.int32))
