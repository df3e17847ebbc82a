"""Finds the format of dates and times that are written as text."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from cyclekeras.cygen.tables.columns.base import cell_fault, type_flag
from cyclekeras.io.cells import MISSING

_TIMES = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
# pandas guesses no format that has a year of two digits, a month's name after a dash, or no date.
_UNGUESSED = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d-%b-%Y", *_TIMES)
_ISO = r"\d{4}-\d\d-\d\d.*"
_MOSTLY = 0.9


def without_markers(cells: pd.Series) -> pd.Series:
    """Text in which NA, null and the like are empty cells."""
    text = cells.astype("str")
    return text.mask(text.str.fullmatch(MISSING, na=False))


def read_dates(text: pd.Series, spelling: str) -> pd.Series:
    """Timestamps in UTC, with none for a cell that fits neither this format nor ISO 8601."""
    dates = pd.to_datetime(text, format=spelling, errors="coerce", utc=True).dt.as_unit("us")
    if (iso := dates.isna() & text.str.fullmatch(_ISO, na=False)).any():
        read = pd.to_datetime(text.where(iso), format="ISO8601", errors="coerce", utc=True)
        dates = dates.mask(iso, read.dt.as_unit("us"))
    return dates


def find_format(name: str, cells: pd.Series) -> str | None:
    """The `strftime` format of nearly all the cells, or None if they are no dates or times."""
    text = without_markers(cells).dropna().drop_duplicates()
    spread = text.iloc[:: len(text) // 20 + 1]
    if not len(text) or spread.str.contains(r"\d[-/.: ]\w|\w[-/ ]\d").mean() < _MOSTLY:
        return None
    with warnings.catch_warnings(action="ignore"):
        longest = sorted(spread, key=len, reverse=True)
        guesses = [guess_datetime_format(c, dayfirst=d) for c in longest for d in (False, True)]
    formats = [f for f in dict.fromkeys([*guesses, *_UNGUESSED]) if f and _is_usual(f)]
    formats = [f for f in formats if read_dates(spread, f).notna().mean() >= 0.5]
    readings = {spelling: read_dates(text, spelling) for spelling in formats}
    best = max(readings, key=lambda spelling: readings[spelling].count(), default=None)
    if best is None or readings[best].notna().mean() < _MOSTLY:
        return None
    for rival, dates in readings.items():
        differs = (dates != readings[best]) & dates.notna()
        if dates.count() == readings[best].count() and differs.any():
            fixes = (type_flag(name, form) for form in (best, rival))
            bad = cells == text[differs].iloc[0]
            cause = f"where the day or the month may come first; give {' or '.join(fixes)}"
            raise cell_fault(name, cells, bad, cause)
    return _with_zone(best, text)


def find_trimmed(cells: pd.Series, spelling: str) -> str:
    """A pattern for what `strftime` writes but these cells lack, as in 1/5/2024 and 9:30:05.250."""
    text, patterns = without_markers(cells).dropna(), []
    if "%y" not in spelling and text.str.contains(r"(?:^|[/. ])\d[/. ,]").any():
        patterns.append(r"(?<![\d:])(?<!:\d\d\.)0(?=\d[/. ,])")
    if text.str.contains(r"(?:^| )\d:").any():
        patterns.append(r"(?<![\d:+-])0(?=\d:)")
    if "%f" in spelling:
        digits = int(text.str.extract(r":\d\d\.(\d{1,6})")[0].str.len().fillna(1).max())
        patterns.append(rf"(?<=:\d\d\.\d{{{digits}}})\d+")
    return "|".join(patterns)


def _is_usual(spelling: str) -> bool:
    """pandas also offers a year before the day, and finds dates in codes such as 12-3456."""
    if spelling in _TIMES:
        return True
    whole = re.search("%[Yy]", spelling) and re.search("%[mbB]", spelling)
    return bool(whole) and not re.match(r"%Y.?%d", spelling)


def _with_zone(spelling: str, text: pd.Series) -> str:
    """A zone that all the cells share is part of the format. Mixed ones become UTC."""
    zones = text.str.extract(r"(Z|[+-]\d\d:?\d\d)$")[0].unique() if "%z" in spelling else []
    return spelling.replace("%z", zones[0]) if len(zones) == 1 else spelling
