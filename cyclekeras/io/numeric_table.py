"""CSV and TSV tables of numbers, with at most one column of labels."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.delimited import Row, places_of, read_rows
from cyclekeras.io.spreadsheet import from_spreadsheet

_NOT_FINITE = re.compile(r"|[+-]?(nan|inf|infinity)|na|n/a|#n/a|null|none", re.IGNORECASE)


def _spelling(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping}' \u00a0\u202f]\d{{3}})+|\d+)"
    return re.compile(rf"[+\-−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def read_table(
    path: Path, label: str | None = None, wanted: Sequence[str] | None = None
) -> tuple[np.ndarray, list[str] | None, np.ndarray | None]:
    """Returns the numbers, the names of their columns, and the column called `label`.

    The header may be missing, and a title may stand above it. Without a name, a first column
    that only counts the rows is left out. `wanted` picks columns by name.
    """
    rows, separator = read_rows(path)
    names, width, rows = _header_and_body(rows, separator, path)
    columns = {index: [row.cells[index] for row in rows] for index in range(width)}
    if names is not None:
        columns = {i: cells for i, cells in columns.items() if _is_data(i, names[i], cells)}
    titles = {i: repr(names[i]) if names and names[i] else str(i + 1) for i in columns}
    labels = None
    if label is not None:
        if names is None:
            raise InputError(f"no column is called {label!r}; the table has no header", path)
        labels = np.array([*map(from_spreadsheet, columns.pop(places_of([label], names, path)[0]))])
        if "" in labels:
            line = rows[labels.tolist().index("")].line
            raise InputError(f"column {label!r} is empty; every row needs a label", path, line)
    if names is not None and wanted is not None:
        kept = list(columns)
        places = places_of(wanted, [names[index] for index in kept], path)
        columns = {kept[place]: columns[kept[place]] for place in places}
    if not columns:
        raise InputError("the table has no column of numbers", path)
    places = list(columns)

    def locate(index: int) -> tuple[int, str]:
        row, column = divmod(index, len(places))
        return rows[row].line, titles[places[column]]

    cells = [row.cells[index] for row in rows for index in places]
    values = _numbers(cells, locate, separator, path).reshape(len(rows), len(places))
    return values, names and [names[index] for index in columns], labels


def _is_number(cell: str) -> bool:
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def _is_data(index: int, name: str, cells: list[str]) -> bool:
    if name:
        return True
    counts_rows = index == 0 and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return any(cells) and not counts_rows


def _is_name(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not (_is_number(cell) or _NOT_FINITE.fullmatch(cell))


def _header_and_body(
    rows: list[Row], separator: str, path: Path
) -> tuple[list[str] | None, int, list[Row]]:
    widths = Counter(sum(map(bool, row.cells)) for row in rows[:0:-1] or rows)
    filled, start = widths.most_common(1)[0][0], 0
    while start + 1 < len(rows) and _is_title(rows[start], rows[start + 1], filled):
        start += 1
    if separator == "," and len(rows[max(start - 1, 0)].cells) == 1:
        _refuse_lone_decimal_commas(rows[start or 1 :], path)
    rows = rows[start:]
    first = rows[0].cells
    numbered = len(first) > 1 and [cell for cell in first if cell] == [
        str(index) for index in range(sum(map(bool, first)))
    ]
    # Names without a letter, such as 2020-01, count only together: one alone is a mistyped number.
    symbols = sum(not (_is_number(cell) or _NOT_FINITE.fullmatch(cell)) for cell in first)
    has_header = numbered or any(map(_is_name, first)) or symbols > 1
    body = rows[1:] if has_header else rows
    if not body:
        raise InputError("the table has a header but no rows", path)
    width = max(index for index, cell in enumerate(first) if cell) + 1
    for row in body:
        if len(row.cells) < width or any(row.cells[width:]):
            cause = f"the row has {len(row.cells)} cells, but line {rows[0].line} has {width}"
            raise InputError(cause, path, row.line)
    names = [*map(from_spreadsheet, [first[0].removeprefix("# "), *first[1:width]])]
    return names if has_header else None, width, body


def _is_title(row: Row, following: Row, filled: int) -> bool:
    """A line is a title if the table is wider, or if it has one column and names follow."""
    cells = sum(map(bool, row.cells))
    if cells == 1 < filled and _is_name(row.cells[0]):
        return True
    names_follow = any(map(_is_name, following.cells)) and not any(map(_is_number, following.cells))
    if _is_number(row.cells[0]):
        return names_follow and cells == 1 < filled
    return names_follow and (cells < filled or filled == 1)


def _refuse_lone_decimal_commas(body: list[Row], path: Path) -> None:
    split = [row for row in body if len(row.cells) > 1]
    if split and all(_SPELLINGS[","].fullmatch(",".join(row.cells)) for row in body):
        raise InputError(
            f"{','.join(split[0].cells)!r} may be two cells, or one with a decimal comma; name "
            "both columns in the header, or write decimal points",
            path,
            split[0].line,
        )


def _numbers(
    cells: list[str], locate: Callable[[int], tuple[int, str]], separator: str, path: Path
) -> np.ndarray:
    """Parses cells with the one decimal mark that fits them all.

    Args:
        locate: Gives the line and the column of a cell.
    """

    def fault(index: int, cause: str) -> InputError:
        line, column = locate(index)
        return InputError(f"column {column} {cause}", path, line)

    # As one string, they are checked without a Python call for each. No file holds a NUL.
    joined = "\0".join([*cells, ""])
    fitting = {mark: _count_leading(spelling, joined) for mark, spelling in _SPELLINGS.items()}
    marks = [mark for mark, count in fitting.items() if count == len(cells)]
    if not marks:
        others = (index for index, cell in enumerate(cells) if not _is_number(cell))
        index = next(others, max(fitting.values()))
        column = locate(index)[1]
        neighbours = (cell for i, cell in enumerate(cells) if locate(i)[1] == column)
        raise fault(index, _why_no_number(cells[index], neighbours))
    # Semicolons come from places where a point may group thousands.
    if len(marks) > 1 and (doubt := re.search("[,.]" if separator == ";" else ",", joined)):
        index = joined.count("\0", 0, doubt.start())
        raise fault(
            index,
            f"holds {cells[index]!r}, where the mark may be a decimal mark or group thousands; "
            "save the table with commas between cells and plain numbers",
        )
    grouping = ".,' \u00a0\u202f".replace(marks[0], "")
    plain = joined.translate(str.maketrans(f"{marks[0]}−", ".-", grouping))
    values = np.fromiter(map(float, plain.split("\0")), float, len(cells))
    if not np.isfinite(values).all():
        index = int(np.argmin(np.isfinite(values)))
        raise fault(index, f"holds {cells[index]!r}, which is too large")
    return values


def _count_leading(spelling: re.Pattern[str], joined: str) -> int:
    misfit = re.search(rf"\0(?!{spelling.pattern}\0)", f"\0{joined}")
    assert misfit is not None  # At the latest, nothing follows the last cell.
    return joined.count("\0", 0, misfit.start())


def _why_no_number(text: str, neighbours: Iterable[str]) -> str:
    if _NOT_FINITE.fullmatch(text):
        return f"is {repr(text) if text else 'empty'}; fill in a finite number or drop the row"
    if _is_number(text):
        return f"holds {text!r}, but other cells use another decimal mark"
    if any(map(_is_number, neighbours)):
        return f"holds the text {text!r} among numbers; write a plain number or drop the row"
    return f"holds the text {text!r}; remove the column, or name it as the label"
