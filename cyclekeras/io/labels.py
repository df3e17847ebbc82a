"""Files with one label a row, under any title and header."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io import binary_arrays
from cyclekeras.io.delimited import Row, composed, folded, read_rows, read_text
from cyclekeras.io.spreadsheet import from_spreadsheet

HEADERS = ("label", "labels", "class", "category", "kind", "type", "group", "name", "target", "y")
_MOST_LINES_ABOVE = 10
_NUMBER = r"[+\-−]?[\d.,]+(?:[eE][+-]?\d+)?"
_NUMBERS = re.compile(rf"{_NUMBER}(?:[\s;|]+{_NUMBER})*[\s;|]*")


def read_text_labels(
    path: Path, classes: Sequence[str] = (), column: str | None = None
) -> np.ndarray | None:
    """The labels of a .npy, .txt, CSV or TSV file, or None if it holds numbers or a wider table.

    Args:
        classes: Names known to be labels. Labels come back spelt as these are.
        column: What the header may be called, also among other columns.
    """
    suffix = path.suffix.lower()
    if suffix == ".npy" and path.is_file():
        names = binary_arrays.values_and_labels(binary_arrays.read_numpy(path), path)[0]
        is_text = names.dtype.kind in "US" and names.size and names.shape[1:] in {(), (1,)}
        labels = binary_arrays.tidy_labels(names.ravel()).tolist() if is_text else None
    elif suffix in (".csv", ".tsv"):
        labels = _from_table(read_rows(path)[0], {*map(composed, classes)}, column, path)
    elif suffix == ".txt" or (classes and not suffix and not path.is_dir()):
        labels = _from_lines(path, {*map(composed, classes)}, column)
    else:
        labels = None
    spelling = {composed(name): name for name in classes}
    return None if labels is None else np.array([spelling.get(name, name) for name in labels])


def _from_lines(path: Path, known: set[str], column: str | None) -> list[str] | None:
    lines = enumerate(composed(read_text(path)).split("\n"), 1)
    rows = [Row(number, [line.strip().strip('"')]) for number, line in lines if line.strip()]
    if not rows:
        raise InputError("the file holds no labels", path)
    names = [row.cells[0] for row in rows]
    if _holds_numbers(names, known):
        return None
    doubtful = _doubtful_rows(rows, known)
    start = _after_header(doubtful, column) if known or _ends_title(rows, 0) else 0
    if not start and doubtful and _ends_title(rows, 0) and not _ends_title(rows, 1):
        raise _cannot_tell(rows[0], "a title", path)
    return names[start:]


def _from_table(
    rows: list[Row], known: set[str], column: str | None, path: Path
) -> list[str] | None:
    rows = [Row(row.line, [*map(from_spreadsheet, row.cells)]) for row in rows]
    if found := _column_of_labels(rows, column):
        header, place = found
        labels = [_cell(row, place, path) for row in rows[header + 1 :]]
        return labels if column or not _holds_numbers(labels, known) else None
    names = [row.cells[0] for row in rows]
    if any(rows[-1].cells[1:]) or _holds_numbers(names, known):
        return None
    start = _first_label(rows, known, column, path)
    for row in rows[start:]:
        if any(row.cells[1:]):
            raise InputError("more than one cell; quote a label with a separator", path, row.line)
    return names[start:]


def _column_of_labels(rows: list[Row], column: str | None) -> tuple[int, int] | None:
    """In a table of several columns, the header's row and the place of the labels."""
    wide = [i for i, row in enumerate(rows[:-1][:_MOST_LINES_ABOVE]) if any(row.cells[1:])]
    for index in wide:
        names = [*map(folded, rows[index].cells)]
        if column and folded(column) in names:
            return index, names.index(folded(column))
    # A first column without a name holds the row numbers of a data frame.
    numbered = wide and not rows[wide[0]].cells[0] and not any(rows[wide[0]].cells[2:])
    return (wide[0], 1) if numbered else None


def _cell(row: Row, place: int, path: Path) -> str:
    if place >= len(row.cells) or not row.cells[place]:
        raise InputError("the label is missing", path, row.line)
    return row.cells[place]


def _holds_numbers(names: list[str], known: set[str]) -> bool:
    """A column that is mostly numbers holds numbers, and their reader names any stray text."""
    numbers = [name for name in names[1:] or names if _NUMBERS.fullmatch(name)]
    return 2 * len(numbers) > len(names[1:] or names) and not known.issuperset(numbers)


def _first_label(rows: list[Row], known: set[str], column: str | None, path: Path) -> int:
    """How many rows are titles or the header."""
    doubtful = _doubtful_rows(rows, known)
    if start := _after_header(doubtful, column):
        return start
    while start < len(doubtful) and _is_remark(rows[start]):
        start += 1
    if known and start + 1 < len(doubtful) and _ends_title(rows, start):
        start += 1
    # What is not the expected header, or is nearly a known label, is a wrong label to be named.
    if column or difflib.get_close_matches(
        folded(rows[start].cells[0]), map(folded, known), 1, 0.8
    ):
        return start
    if start + 1 < len(doubtful) and not known:
        repeats = len({row.cells[0] for row in rows}) < len(rows)
        if repeats or _may_be_title(rows, start):
            raise _cannot_tell(rows[start + 1], "a header", path)
    return min(start + 1, len(doubtful))


def _doubtful_rows(rows: list[Row], known: set[str]) -> list[Row]:
    """The rows above the first sure label: one that is known, or that occurs again."""
    sure = known | {name for name, count in Counter(r.cells[0] for r in rows).items() if count > 1}
    top = rows[:-1][:_MOST_LINES_ABOVE]
    return top[: next((i for i, row in enumerate(top) if row.cells[0] in sure), len(top))]


def _after_header(rows: list[Row], column: str | None) -> int:
    """The place after a header that has one of the usual names, or 0."""
    usual = {*HEADERS, folded(column or "")}
    named = [
        index
        for index, row in enumerate(rows)
        if folded(row.cells[0]) in usual and (index < 2 or _may_be_title(rows, index - 1))
    ]
    below_title = [index for index in named if index and _ends_title(rows, index - 1)]
    return (below_title or named)[0] + 1 if named else 0


def _is_remark(row: Row) -> bool:
    return row.cells[0].startswith("# ") or any(row.cells[1:])


def _ends_title(rows: list[Row], index: int) -> bool:
    """Whether a blank line follows."""
    return index + 1 < len(rows) and rows[index + 1].line > rows[index].line + 1


def _may_be_title(rows: list[Row], index: int) -> bool:
    return " " in rows[index].cells[0] or _is_remark(rows[index]) or _ends_title(rows, index)


def _cannot_tell(row: Row, other: str, path: Path) -> InputError:
    return InputError(
        f"cannot tell if {row.cells[0]!r} is {other} or a label that occurs once; put a header "
        "called 'label' right above the labels",
        path,
        row.line,
    )
