"""Reads a table of conditional probabilities, with or without the names of its states."""

import dataclasses
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io import binary_arrays
from cyclekeras.io.cells import Row, kind_of
from cyclekeras.io.headers import Hints
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.table import Table
from cyclekeras.io.text import FilePath, folded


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


def read_conditional_table(path: FilePath, options: ReadOptions = NO_OPTIONS) -> NamedTable:
    """A .npy file or a table. Cells may be decimals, fractions such as 1/3, or percentages."""
    path = Path(path)
    if not path.is_file():
        raise InputError("no such file", path)
    if path.suffix.lower() in (".npy", ".npz"):
        values = binary_arrays.values_and_labels(binary_arrays.read_numpy(path), path)[0]
        if values.dtype.kind not in "biuf":
            raise InputError(f"the array holds {values.dtype.name} values, not numbers", path)
        return NamedTable(values)

    # "0,1" may be probabilities, but "1,2" cannot, and no comma here groups thousands.
    hints = Hints(likely=lambda cells: any(map(_is_above_one, cells)))
    table = Table(path, dataclasses.replace(options, decimal="."), hints)
    header = table.names
    # A row of units, such as "%", may stand below the names.
    rows = table.rows[not any(map(str.isalnum, "".join(table.rows[0].cells))) :]
    first = [row.cells[0] for row in rows]
    numbered = all(map(str.isdecimal, first)) and any(map(_is_above_one, first))
    named = table.width > 1 and (
        "number" not in map(kind_of, first) or (header is not None and (numbered or not header[0]))
    )
    values = np.array([_numbers(row, named, path) for row in rows])
    return NamedTable(values, first if named else None, header and header[named:])


def _is_above_one(cell: str) -> bool:
    return cell.isdecimal() and float(cell) > 1


def _numbers(row: Row, start: int, path: Path) -> list[float]:
    numbers = []
    for column, cell in enumerate(row.cells[start:], start + 1):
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
