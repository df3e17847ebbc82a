"""Dates and times in ISO 8601, to and from seconds, in TensorFlow's own ops."""

import numpy as np
import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.cygen.tables.columns.dates import DAY, DateColumn

_TIME = r"([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?Z?"
_DATE = rf"(\d{{4}})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(?:[T ]{_TIME})?"
# The calendar repeats after 400 years. These are the first days of their months, from 2000 on.
_CYCLE_MONTHS, _CYCLE_DAYS = 4_800, 146_097
_MONTH_STARTS = (np.datetime64("2000-01") + np.arange(_CYCLE_MONTHS + 1)).astype("M8[D]")
_MONTH_STARTS = _MONTH_STARTS.astype("int64")


def parse(column: DateColumn, cells: Tensor) -> Tensor:
    """The seconds of each cell, or NaN if it is no date, or no time of day for such a column."""
    cells = cells if column.has_date else "1970-01-01 " + cells
    fits = tf.strings.regex_full_match(cells, _DATE)
    spaced = tf.strings.regex_replace(
        tf.where(fits, cells, "1970-01-01"), _DATE, r"\1 \2 \3 0\4 0\5 0\6"
    )
    parts = tf.reshape(tf.strings.to_number(tf.strings.split(spaced).values, tf.float64), (-1, 6))
    year, month, day = tf.unstack(tf.cast(parts[:, :3], tf.int64), axis=1)
    months = (year - 2000) * 12 + month - 1
    start, end = (tf.gather(_MONTH_STARTS, months % _CYCLE_MONTHS + step) for step in (0, 1))
    days = tf.cast(months // _CYCLE_MONTHS * _CYCLE_DAYS + start + day - 1, tf.float64)
    seconds = days * DAY + tf.reduce_sum(parts[:, 3:] * [3600, 60, 1], axis=1)
    return tf.where(fits & (day <= end - start), seconds, np.float64("nan"))


def spell(column: DateColumn, seconds: Tensor) -> Tensor:
    """As 2024-12-31, 2024-12-31 23:59:00 or 23:59:00."""
    whole = tf.cast(tf.floor(seconds), tf.int64)
    micro, days = tf.cast(tf.round(seconds % 1 * 1e6), tf.int64), whole // DAY
    time = _joined(":", whole // 3600 % 24, whole // 60 % 60, whole % 60)
    if column.decimals:
        time += "." + tf.strings.as_string(micro, width=6, fill="0")
    if not column.has_date:
        return time
    cycles = (days - _MONTH_STARTS[0]) // _CYCLE_DAYS
    days -= cycles * _CYCLE_DAYS
    months = tf.searchsorted(_MONTH_STARTS, days, "right", tf.int64) - 1
    year = tf.strings.as_string(2000 + 400 * cycles + months // 12, width=4, fill="0")
    date = year + "-" + _joined("-", months % 12 + 1, days - tf.gather(_MONTH_STARTS, months) + 1)
    return date + " " + time if column.has_time else date


def _joined(mark: str, *numbers: Tensor) -> Tensor:
    return tf.strings.join([tf.strings.as_string(n, width=2, fill="0") for n in numbers], mark)
