"""CSV and TSV tables of numbers, with at most one column of labels."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cyclekeras.data.delimited import Row, read_rows
from cyclekeras.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NOT_FINITE = re.compile(r"|[+-]?(nan|inf|infinity)|na|n/a|#n/a|null|none", re.IGNORECASE)


def _spelling(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"([1-9]\d{{0,2}}([{grouping}' \u00a0\u202f]\d{{3}})+|\d+)"
    return re.compile(rf"[+\-−]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?")


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def read_table(
    path: Path, label: str | None = None, wanted: Sequence[str] | None = None
) -> tuple[np.ndarray, list[str] | None, np.ndarray | None]:
    """Returns the numbers, the names of their columns, and the column called `label`.

    The header may be missing, and a title may stand above it. Without a name, a first column
    that only counts the rows is left out. `wanted` picks columns by name.
    """
    rows, separator = read_rows(path)
    names, rows = _header_and_body(rows, path)
    columns = {index: [row.cells[index] for row in rows] for index in range(len(rows[0].cells))}
    if names is not None:
        columns = {i: cells for i, cells in columns.items() if _is_data(i, names[i], cells)}
    titles = {i: repr(names[i]) if names and names[i] else str(i + 1) for i in columns}
    labels = None
    if label is not None:
        if names is None or label not in names:
            raise InputError(f"no column is called {label!r}; the header has {names}", path)
        labels = np.array(columns.pop(names.index(label)))
        if "" in labels:
            line = rows[labels.tolist().index("")].line
            raise InputError(f"column {label!r} is empty; every row needs a label", path, line)
    if names is not None and wanted is not None and [names[i] for i in columns] != list(wanted):
        if missing := [name for name in wanted if name not in [names[i] for i in columns]]:
            raise InputError(f"no column is called {missing[0]!r}; the header has {names}", path)
        columns = {names.index(name): columns[names.index(name)] for name in wanted}
    if not columns:
        raise InputError("the table has no column of numbers", path)
    cells = [(row.line, titles[index], row.cells[index]) for row in rows for index in columns]
    values = _numbers(cells, separator, path).reshape(len(rows), len(columns))
    return values, names and [names[index] for index in columns], labels


def write_table(
    path: Path,
    values: np.ndarray,
    columns: Sequence[str],
    label: str | None = None,
    labels: Sequence[str] = (),
) -> None:
    """Writes a header and one line a row, with a last column of `labels` if `label` names it."""
    rows = [[str(value).removesuffix(".0") for value in row] for row in values]
    if label is not None:
        columns = [*columns, label]
        rows = [[*row, _as_text(name)] for row, name in zip(rows, labels, strict=True)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows([[_as_text(name) for name in columns], *rows])


def _as_text(text: str) -> str:
    """Keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _is_number(text) else text


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _as_text(cell[1:]) == cell else cell


def _is_number(cell: str) -> bool:
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def _is_data(index: int, name: str, cells: list[str]) -> bool:
    if name:
        return True
    counts_rows = index == 0 and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return any(cells) and not counts_rows


def _header_and_body(rows: list[Row], path: Path) -> tuple[list[str] | None, list[Row]]:
    rows = [Row(row.line, [_from_text(cell) for cell in row.cells]) for row in rows]
    filled = Counter(sum(map(bool, row.cells)) for row in rows[1:] or rows).most_common(1)[0][0]
    while len(rows) > 1 and _is_title(rows[0], rows[1], filled):
        rows = rows[1:]
    first = rows[0].cells
    numbered = len(first) > 1 and [cell for cell in first if cell] == [
        str(index) for index in range(sum(map(bool, first)))
    ]
    has_header = numbered or not all(_is_number(c) or _NOT_FINITE.fullmatch(c) for c in first)
    body = rows[1:] if has_header else rows
    if not body:
        raise InputError("the table has a header but no rows", path)
    width = max(index for index, cell in enumerate(first) if cell) + 1
    for row in body:
        if len(row.cells) < width or any(row.cells[width:]):
            cause = f"the row has {len(row.cells)} cells, but line {rows[0].line} has {width}"
            raise InputError(cause, path, row.line)
    names = [first[0].removeprefix("# "), *first[1:width]] if has_header else None
    return names, [Row(row.line, row.cells[:width]) for row in body]


def _is_title(row: Row, following: Row, filled: int) -> bool:
    """A line of text is a title if the table is wider, and another line of text follows it."""
    if _is_number(row.cells[0]):
        return False
    text_follows = not any(map(_is_number, following.cells))
    return text_follows and (sum(map(bool, row.cells)) < filled or filled == 1)


def _numbers(cells: list[tuple[int, str, str]], separator: str, path: Path) -> np.ndarray:
    """Parses (line, column, text) with the one decimal mark that fits the whole table."""
    misfits = {
        mark: next((cell for cell in cells if not spelling.fullmatch(cell[2])), None)
        for mark, spelling in _SPELLINGS.items()
    }
    marks = [mark for mark, misfit in misfits.items() if misfit is None]
    if not marks:
        no_number = next((cell for cell in cells if not _is_number(cell[2])), None)
        line, column, text = no_number or max(misfit for misfit in misfits.values() if misfit)
        if _NOT_FINITE.fullmatch(text):
            cause = f"is {repr(text) if text else 'empty'}; fill in a finite number or drop the row"
        elif _is_number(text):
            cause = f"holds {text!r}, but other cells use another decimal mark"
        else:
            cause = f"holds the text {text!r}; remove the column, or name it as the label"
        raise InputError(f"column {column} {cause}", path, line)
    if len(marks) > 1:
        # Semicolons come from places where a point may group thousands.
        doubtful = ",." if separator == ";" else ","
        for line, column, text in cells:
            if any(mark in text for mark in doubtful):
                raise InputError(
                    f"column {column} holds {text!r}, where the mark may be a decimal mark or "
                    "group thousands; save the table with commas between cells and plain numbers",
                    path,
                    line,
                )
    grouping = ".,' \u00a0\u202f".replace(marks[0], "")
    plain = str.maketrans(f"{marks[0]}−", ".-", grouping)
    values = np.array([float(text.translate(plain)) for _, _, text in cells])
    if not np.isfinite(values).all():
        line, column, text = cells[int(np.argmin(np.isfinite(values)))]
        raise InputError(f"column {column} holds {text!r}, which is too large", path, line)
    return values
