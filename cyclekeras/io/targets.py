"""Reads the y side of a cycle, which holds either labels or values."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io import binary_arrays
from cyclekeras.io.arrays import Array, is_table, read_array, table_array
from cyclekeras.io.cells import kind_of
from cyclekeras.io.headers import Hints
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.spreadsheet import from_spreadsheet
from cyclekeras.io.table import Table, places_of
from cyclekeras.io.text import FilePath, composed, folded, suffix_of

KINDS = ("auto", "labels", "values")
MOST_NUMBERED_CLASSES = 100
# These keep their spelling, so that 007 is not 7 and 1.10 is not 1.1. But 2.0 and 2e0 are 2.
_CODE = re.compile(r"\d+(\.\d*[1-9]0*)?")


def read_targets(
    path: FilePath,
    kind: str = "auto",
    classes: Sequence[str] = (),
    column: str | None = None,
    options: ReadOptions = NO_OPTIONS,
) -> Array | np.ndarray:
    """An `Array` of values, or the name of each row's class.

    With `kind="auto"`, labels are one column of text or of a few whole numbers, or one-hot rows.

    Args:
        classes: Names known to be labels, so that a first line with one is not a header.
        column: The column of a table that holds the labels, if it has one of this name.
    """
    if kind not in KINDS:
        raise InputError(f"y_kind must be one of {', '.join(KINDS)}, not {kind!r}")
    known, suffix = {composed(name): name for name in classes}, suffix_of(path)
    spelt: list[str] = []
    if is_table(path) or (classes and not suffix and Path(path).is_file()):
        table = Table(path, options, _hints(known, column, kind))
        places = table.data_places()
        for name, cell in zip(table.names or (), table.head[0].cells, strict=False):
            if folded(name) in ("label", "class") and kind_of(cell) == "word" and places[1:]:
                column = column or name
        if named := column and folded(column) in map(folded, table.names or ()):
            places = places_of([column or ""], table.names or (), path)
        if kind != "values" and len(places) == 1:
            spelt = table.labels(places[0])
            # A column that is mostly numbers holds numbers, and their reader names any stray text.
            head = [kind_of(cell) == "number" for cell in spelt[:1000]]
            if named or 2 * sum(head) <= len(head) or known.keys() >= set(spelt):
                return np.array([known.get(name, name) for name in spelt])
        array = table_array(table)
    else:
        if kind != "values" and suffix == ".npy" and Path(path).is_file():
            (names,) = binary_arrays.read_numpy(Path(path)).values()
            if names.dtype.kind in "US" and names.size and names.shape[1:] in {(), (1,)}:
                names = binary_arrays.tidy_labels(names.ravel())
                return np.array([known.get(name, name) for name in names.tolist()])
        array = read_array(path, options=options)
    values = array.values
    if kind != "values" and values.ndim == 2:
        if values.shape[1] == 1:
            few = len(np.unique(values)) <= MOST_NUMBERED_CLASSES
            if kind == "labels" or (few and np.all(values == values.round())):
                plain = [str(value).removesuffix(".0") for value in values[:, 0].tolist()]
                pairs = zip(spelt or plain, plain, strict=True)
                return np.array(
                    [
                        a if _CODE.fullmatch(a) and (a in known or b not in known) else b
                        for a, b in pairs
                    ]
                )
        elif np.isin(values, (0, 1)).all() and np.all(values.sum(axis=1) == 1):
            names = np.array(array.columns or np.arange(values.shape[1]), str)
            return names[values.argmax(axis=1)]
    if kind == "labels":
        raise InputError(f"expected one column of labels, not rows of {values.shape[1:]}", path)
    return array


def _hints(known: dict[str, str], column: str | None, kind: str) -> Hints:
    def sure(cells: list[str]) -> bool | None:
        if not any(cells[1:]) and from_spreadsheet(cells[0]) in known:
            return False
        return True if column and folded(column) in map(folded, cells) else None

    def likely(cells: list[str]) -> bool | None:
        """What is not the expected header, or is nearly a known label, is a wrong label."""
        alike = difflib.get_close_matches(folded(cells[0]), map(folded, known), 1, 0.8)
        return not (column or alike) if known else None

    return Hints(sure, likely, labels=kind != "values")


def class_names(labels: np.ndarray) -> list[str]:
    """The distinct labels in order, numbers by their value."""
    return sorted(set(labels.tolist()), key=lambda name: (name.isdecimal() and len(name), name))


def class_indices(
    labels: np.ndarray, classes: Sequence[str], path: FilePath | None = None
) -> np.ndarray:
    """The place of each label among `classes`."""
    places = {name: index for index, name in enumerate(classes)}
    if unknown := [name for name in labels.tolist() if name not in places]:
        raise InputError(f"{unknown[0]!r} is not one of the labels {', '.join(classes)}", path)
    return np.array([places[name] for name in labels.tolist()], "int32")
