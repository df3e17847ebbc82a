"""Gives the columns of a table their types."""

import contextlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cyclekeras.io.cells import DATE, MISSING, NUMBER, SPELLINGS, kind_of
from cyclekeras.io.headers import Hints
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.table import Table
from cyclekeras.io.text import FilePath

if TYPE_CHECKING:
    import pandas as pd

_BOOLEAN = "(?i:true|false)"


def read_table(path: FilePath, options: ReadOptions = NO_OPTIONS) -> "pd.DataFrame":
    """A CSV, TSV, `.txt`, Parquet, JSON Lines or Excel table, as a frame with typed columns.

    Columns hold whole numbers, decimals, booleans, ISO dates or text, with pandas's missing value
    for an empty cell. Codes with a leading zero are text. Without a header, columns count from 0.

    >>> _ = open("stays.csv", "w").write("Stays\\n\\nday;price;zip\\n2024-05-01;1.234,5;02134\\n")
    >>> ck.data.read_table("stays.csv").iloc[0].tolist()
    [Timestamp('2024-05-01 00:00:00'), np.float64(1234.5), '02134']
    """
    import pandas as pd

    table = Table(path, options, Hints())
    frame = pd.DataFrame(typed_columns(table, table.data_places()))
    return frame.rename(columns=table.names.__getitem__) if table.names else frame


def typed_columns(table: Table, places: Sequence[int]) -> dict[int, Any]:
    """A Series or an array for each of these columns. See `read_table`."""
    import pandas as pd

    typed, numeric = {}, []
    for place in places:
        column = table.columns[place]
        missing, cells = _matches(column, MISSING), column.to_pandas()
        typed[place], present = cells.mask(cells == "").str.normalize("NFC"), cells.mask(missing)
        filled = column.filter(~missing)
        if not len(filled) or _matches(filled, r"0\d+|\d{19,}").any():
            continue
        if _matches(filled, r"-?\d{1,18}").all() and not _matches(column, "(?i:.?inf.*)").any():
            typed[place] = present.astype("Int64" if missing.any() else "int64")
        elif _matches(filled, NUMBER).all():
            numeric.append(place)
        elif _matches(filled, _BOOLEAN).all():
            typed[place] = (cells.str.lower() == "true").astype("boolean").mask(missing)
        elif _matches(filled, DATE).all():
            with contextlib.suppress(ValueError):
                zoned = bool(_matches(filled, r".{16}.*[Z+\-].*").all())
                typed[place] = pd.to_datetime(present, format="ISO8601", utc=zoned)
    if numeric:
        typed |= zip(numeric, numbers(table, numeric, allow_missing=True).T, strict=True)
    for place in numeric:
        typed[place][_matches(table.columns[place], r"(?i:\+?inf.*)")] = np.inf
        typed[place][_matches(table.columns[place], "(?i:-inf.*)")] = -np.inf
    return typed


def numbers(table: Table, places: Sequence[int], allow_missing: bool = False) -> np.ndarray:
    """These columns as float64, read with the one decimal mark that fits them all."""
    columns = [table.columns[place] for place in places]
    # The first rows mostly rule one mark out, which saves reading the table with it.
    sample = [cell for column in columns for cell in column[:5].to_pylist()]
    sample = [cell for cell in sample if re.fullmatch(NUMBER, cell)]
    marks = [m for m in SPELLINGS if all(re.fullmatch(SPELLINGS[m], cell) for cell in sample)]
    points_are_decimal = not table.separator or (table.separator == "," and table.width > 1)
    if points_are_decimal and table.text and '"' not in table.text:  # No cell holds a comma.
        del marks[1:]
    readings = {m: np.array([_parse(c, m) for c in columns]).T.copy() for m in marks or SPELLINGS}
    faults = {mark: ~np.isfinite(values) for mark, values in readings.items()}
    if allow_missing:
        missing = np.stack([_matches(column, MISSING) for column in columns], axis=1)
        faults = {mark: fault & ~missing for mark, fault in faults.items()}
    fitting = [mark for mark, fault in faults.items() if not fault.any()]
    if not fitting:
        row, index = np.argwhere(min(faults.values(), key=np.sum))[0]
        raise table.fault(row, places[index], _why_no_number(columns[index], row))
    may_be_two = table.width == 1 and " " in (table.names or [" "])[0]
    if may_be_two and (spaced := _matches(columns[0], r".*\d \d.*")).any():
        cause = "may hold two numbers or one; for two name the file .txt, for one drop the space"
        raise table.fault(int(spaced.argmax()), 0, cause)
    if len(fitting) == 1 or np.array_equal(readings["."], readings[","], equal_nan=True):
        return readings[fitting[0]]
    # No program ends only some decimals in 0, and semicolons come from where points group digits.
    doubtful = (
        ".*,.*"
        if points_are_decimal
        else r".*[,.].*"
        if table.separator == ";"
        else (r".*,.*|.*\.\d\d0")
    )
    doubts = np.argwhere(np.stack([_matches(column, doubtful) for column in columns], axis=1))
    if table.options.decimal and (len(doubts) or not points_are_decimal):
        return readings[table.options.decimal]
    for row, index in doubts[:1]:
        point, comma = (f"{readings[mark][row, index]:g} (--decimal {mark})" for mark in ".,")
        cause = f"holds {columns[index][row].as_py()!r}, where the mark may be a decimal mark or"
        raise table.fault(row, places[index], f"{cause} group thousands: {point} or {comma}")
    return readings["."]


def _matches(column: Any, pattern: str) -> np.ndarray:
    from pyarrow import compute

    # `to_numpy` would import pandas, which takes a second.
    found = compute.match_substring_regex(column, f"^(?:{pattern})$")
    return np.from_dlpack(found.cast("uint8")).astype(bool)


def _parse(column: Any, mark: str) -> np.ndarray:
    """The numbers, and NaN for each cell that is none with this decimal mark."""
    import pyarrow as pa
    from pyarrow import compute

    grouping = ".,".replace(mark, "")
    if mark == "." or not compute.any(compute.match_substring(column, ".")).as_py():
        with contextlib.suppress(pa.ArrowInvalid):
            plain = column if mark == "." else compute.replace_substring(column, ",", ".")
            return np.from_dlpack(plain.cast("float64"))
    if _matches(column, _BOOLEAN).all():
        return _matches(column, "(?i:true)").astype(float)
    if not compute.all(compute.string_is_ascii(column)).as_py():
        cells = column.to_pylist()
        column = pa.array([re.sub(r"[^\D0-9]", lambda d: str(int(d[0])), cell) for cell in cells])
    fits, values = _matches(column, SPELLINGS[mark]), np.full(len(column), np.nan)
    plain = column if fits.all() else column.filter(fits)
    plain = compute.replace_substring_regex(plain, f"[{grouping}' \u00a0\u202f]", "")
    plain = compute.replace_substring(compute.replace_substring(plain, mark, "."), "−", "-")
    values[fits] = plain.cast("float64").to_pylist()
    return values


def _why_no_number(column: Any, row: int) -> str:
    cell = column[row].as_py()
    if kind_of(cell) == "missing":
        return f"is {repr(cell) if cell else 'empty'}; fill in a finite number or drop the row"
    if re.fullmatch(NUMBER, cell):
        if re.search(r"[eE]\+?\d{3}|\d{300}", cell):
            return f"holds {cell!r}, which is too large"
        return f"holds {cell!r}, but other cells use another decimal mark"
    if _matches(column, NUMBER).any():
        return f"holds the text {cell!r} among numbers; write a plain number or drop the row"
    what = "date" if kind_of(cell) == "date" else "text"
    return f"holds the {what} {cell!r}, but models take numbers; remove it, or name it as the label"
