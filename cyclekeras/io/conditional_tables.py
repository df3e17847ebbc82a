"""Reads a table of conditional probabilities, with or without the names of its states."""

import os
import re
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io import binary_arrays
from cyclekeras.io.delimited import Row, folded, read_rows

_LOOKS_NUMERIC = re.compile(r"[+\-−]?[\d.,]+(e[+-]?\d+)?\s*(%|/\s*\d+)?|[+-]?(nan|inf)", re.I)


class NamedTable(NamedTuple):
    """The entries, and the names of the rows and columns where the file gives them."""

    values: np.ndarray
    rows: list[str] | None = None
    columns: list[str] | None = None

    def ordered_like(self, other: "NamedTable") -> "NamedTable":
        """This table with its lines in the other's order, if both name the same ones."""
        table = self
        for axis, field in enumerate(("rows", "columns")):
            own, wanted = (getattr(named, field) or [] for named in (self, other))
            if sorted(own) != sorted(wanted):
                own, wanted = [*map(folded, own)], [*map(folded, wanted)]
            if own and len(set(own)) == len(own) and sorted(own) == sorted(wanted):
                place = {name: index for index, name in enumerate(own)}
                values = table.values.take([place[name] for name in wanted], axis)
                table = table._replace(values=values, **{field: getattr(other, field)})
        return table


def read_conditional_table(path: str | os.PathLike[str]) -> NamedTable:
    """A .npy, CSV or TSV table. Cells may be decimals, fractions such as 1/3, or percentages."""
    path = Path(path)
    if not path.is_file():
        raise InputError("no such file", path)
    if path.suffix.lower() in (".npy", ".npz"):
        values = binary_arrays.values_and_labels(binary_arrays.read_numpy(path), path)[0]
        if values.dtype.kind not in "biuf":
            raise InputError(f"the array holds {values.dtype.name} values, not numbers", path)
        return NamedTable(values)

    rows, header = read_rows(path)[0], None
    while rows and (_is_header(rows[0].cells) or (header is None and _is_numbering(rows))):
        above = rows.pop(0)
        # A row of units, such as "%", does not take the place of the names.
        header = above if any(map(str.isalnum, "".join(above.cells))) else header
    if not rows:
        raise InputError("the table has no row of numbers", path)
    width = max(index for index, cell in enumerate(rows[0].cells) if cell) + 1
    for row in rows:
        if len(row.cells) < width or any(row.cells[width:]):
            cause = f"the row has {len(row.cells)} cells, but line {rows[0].line} has {width}"
            raise InputError(cause, path, row.line)
    first = [row.cells[0] for row in rows]
    whole = header is not None and len(header.cells) >= width and all(map(str.isdecimal, first))
    named = width > 1 and (
        not any(map(_LOOKS_NUMERIC.fullmatch, first))
        or (header is not None and not header.cells[0])
        or (whole and max(map(int, first)) > 1)
    )
    values = np.array([_numbers(row, slice(named, width), path) for row in rows])
    columns = None if header is None else [cell for cell in header.cells if cell][named - width :]
    fitting = columns is not None and len(columns) == values.shape[1]
    return NamedTable(values, first if named else None, columns if fitting else None)


def _is_header(cells: list[str]) -> bool:
    """A title or a line of names: it has no number, or an empty corner."""
    return not cells[0] or not any(map(_LOOKS_NUMERIC.fullmatch, cells))


def _is_numbering(rows: list[Row]) -> bool:
    """Whether the first row counts the columns, as pandas writes them, instead of holding data."""
    cells = [cell for cell in rows[0].cells if _LOOKS_NUMERIC.fullmatch(cell)]
    # "0,1" is also a row of probabilities, and is read as one.
    counts = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return len(rows) > 1 and counts and max(map(int, cells)) > 1


def _numbers(row: Row, span: slice, path: Path) -> list[float]:
    numbers = []
    for column, cell in enumerate(row.cells[span], span.start + 1):
        # No probability is large enough to group thousands, so a comma is a decimal mark.
        text = cell.replace(",", ".").replace("−", "-")
        try:
            if text.endswith("%"):
                numbers.append(float(text[:-1]) / 100)
            else:
                numbers.append(float(Fraction(text.replace(" ", "")) if "/" in text else text))
        except (ValueError, ArithmeticError):
            cause = f"holds {cell!r}, not a number" if cell else "is empty; write 0 for a zero"
            raise InputError(f"column {column} {cause}", path, row.line) from None
    return numbers
