"""Columns of dates, times of day and durations."""

import dataclasses
import re
from typing import Any, Self, override

import numpy as np
import pandas as pd

from cyclekeras.backend import register
from cyclekeras.cygen.tables.columns.base import as_cells
from cyclekeras.cygen.tables.columns.date_formats import (
    find_format,
    find_trimmed,
    read_dates,
    without_markers,
)
from cyclekeras.cygen.tables.columns.numbers import NumberColumn
from cyclekeras.errors import InputError

DAY = 86_400
OBJECT_FORMATS = {"date": "%Y-%m-%d", "time": "%H:%M:%S.%f", "datetime": "%Y-%m-%d %H:%M:%S.%f"}
"""By pandas's name for a column of Python's dates or times."""

_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("us")


@register
@dataclasses.dataclass
class DateColumn(NumberColumn):
    """Dates and times, as numbers of seconds since 1970 or since midnight.

    Attributes:
        format: The `strftime` format of cells that are text.
        trimmed: A pattern for what such cells leave out: leading zeros, or the last decimals.
        objects: For cells that are Python's own objects: date, time or datetime.

    Example:
        >>> column = ck.tables.DateColumn.of("day", ["31.01.2024", "01.02.2024"] * 5)
        >>> column.cells(column.values(["2024-02-01"])).tolist()
        ['01.02.2024']
    """

    format: str = ""
    trimmed: str = ""
    objects: str = ""

    kind = "date"

    @classmethod
    @override
    def of(cls, name: str, cells: Any, format: str | None = None) -> Self:
        cells = as_cells(cells)
        objects = pd.api.types.infer_dtype(cells)
        if cells.dtype.kind in "Mm":
            format, objects = "", ""
        elif objects in OBJECT_FORMATS:
            format = OBJECT_FORMATS[objects]
        else:
            format, objects = format or find_format(name, cells), ""
        if format is None:
            raise InputError(f"column {name!r} holds no dates; give their format, as in %d/%m/%Y")
        dtype = "str" if format and not objects else str(cells.dtype)
        trimmed = find_trimmed(cells, format) if dtype == "str" else ""
        return cls(name, dtype, [], 0, 1, [], [], [], format, trimmed, objects)._fitted(cells)

    @property
    def has_date(self) -> bool:
        """Whether the cells are points in time, and not times of day or durations."""
        return bool(re.search("%[Yy]", self.format)) or self.dtype.startswith("datetime")

    @property
    def has_time(self) -> bool:
        return bool(self.decimals or self.step % DAY)

    @property
    @override
    def description(self) -> str:
        kind = "time" if not self.has_date else "date and time" if self.has_time else "date"
        return f"{kind}, as {self.format}" if self.dtype == "str" else kind

    @property
    @override
    def bin_names(self) -> list[str]:
        starts = _timestamps(self.of_ticks(np.array(self.edges[:-1]) + 0.5))
        return starts.dt.strftime("%Y-%m-%d" if self.has_date else "%H:%M").tolist()

    @override
    def values(self, cells: Any) -> np.ndarray:
        cells = as_cells(cells)
        if cells.dtype.kind == "m":
            return cells.dt.total_seconds().to_numpy(float, na_value=np.nan)
        dates = pd.to_datetime(cells, utc=True) if cells.dtype.kind == "M" else self._read(cells)
        seconds = (dates - _EPOCH).dt.total_seconds().to_numpy(float, na_value=np.nan)
        return seconds if self.has_date else np.round(seconds % DAY, 6)

    @override
    def cells(self, values: np.ndarray) -> pd.Series:
        dates = _timestamps(values)
        if self.dtype == "str":
            distinct = dates.dropna().drop_duplicates()  # Formatting is slow.
            spelt = [re.sub(self.trimmed, "", text) for text in distinct.dt.strftime(self.format)]
            return self._typed(dates.map(pd.Series(spelt, distinct, "str")))
        if self.dtype.startswith("timedelta"):
            return self._typed(dates - _EPOCH)
        naive = dates.dt.tz_localize(None)
        if self.objects in ("date", "time"):
            return self._typed(
                getattr(naive.dt, self.objects).astype(object).mask(naive.isna(), None)
            )
        return self._typed(dates if "," in self.dtype else naive)

    def _read(self, cells: pd.Series) -> pd.Series:
        text = without_markers(cells)
        dates = read_dates(text, self.format or "ISO8601")
        if not self.has_date:
            dates = dates.fillna(read_dates("1970-01-01 " + text, "ISO8601"))
        self._refuse(cells, text.notna() & dates.isna(), f"date like {self.format or '2024-12-31'}")
        return dates


def _timestamps(seconds: np.ndarray) -> pd.Series:
    """Exact to the microsecond, which a conversion from float seconds is not."""
    whole = np.round(np.nan_to_num(seconds) * 1e6).astype("int64").view("datetime64[us]")
    return pd.Series(whole).mask(np.isnan(seconds)).dt.tz_localize("UTC")
