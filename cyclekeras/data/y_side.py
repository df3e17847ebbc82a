"""Reads the y side of a cycle, which holds either labels or values."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cyclekeras.data import binary_arrays
from cyclekeras.data.arrays import TABLE_SUFFIXES, Array, read_array
from cyclekeras.data.delimited import read_rows
from cyclekeras.errors import InputError

KINDS = ("auto", "labels", "values")
MOST_NUMBERED_CLASSES = 100
_NUMBER = re.compile(r"[+\-−]?[\d.,]+([eE][+-]?\d+)?")


def read_y(
    path: str | os.PathLike[str], kind: str = "auto", classes: Sequence[str] = ()
) -> Array | np.ndarray:
    """An `Array` of values, or the name of each row's class.

    With `kind="auto"`, labels are one column of text or of a few whole numbers, or one-hot rows.

    Args:
        classes: Names known to be labels, so that a first line with one is not a header.
    """
    if kind not in KINDS:
        raise InputError(f"y_kind must be one of {', '.join(KINDS)}, not {kind!r}")
    if kind != "values" and (names := _text_labels(Path(path), classes)) is not None:
        return names
    array = read_array(path)
    values = array.values
    if kind != "values" and values.ndim == 2:
        if values.shape[1] == 1:
            few = len(np.unique(values)) <= MOST_NUMBERED_CLASSES
            if kind == "labels" or (few and np.all(values == values.round())):
                return np.array([str(value).removesuffix(".0") for value in values[:, 0]])
        elif np.isin(values, (0, 1)).all() and np.all(values.sum(axis=1) == 1):
            names = np.array(array.columns or np.arange(values.shape[1]), str)
            return names[values.argmax(axis=1)]
    if kind == "labels":
        raise InputError(f"expected one column of labels, not rows of {values.shape[1:]}", path)
    return array


def class_names(labels: np.ndarray) -> list[str]:
    """The distinct labels in order, numbers by their value."""
    return sorted(set(labels.tolist()), key=lambda name: (name.isdecimal() and len(name), name))


def class_indices(
    labels: np.ndarray, classes: Sequence[str], path: str | os.PathLike[str] | None = None
) -> np.ndarray:
    """The place of each label among `classes`."""
    places = {name: index for index, name in enumerate(classes)}
    if unknown := [name for name in labels.tolist() if name not in places]:
        raise InputError(f"{unknown[0]!r} is not one of the labels {', '.join(classes)}", path)
    return np.array([places[name] for name in labels.tolist()], "int32")


def _text_labels(path: Path, classes: Sequence[str]) -> np.ndarray | None:
    suffix = path.suffix.lower()
    if suffix == ".npy" and path.is_file():
        names = binary_arrays.read_numpy(path)["x"]
        is_text = names.dtype.kind in "US" and names.size and names.shape[1:] in {(), (1,)}
        return names.ravel().astype(str) if is_text else None
    if suffix not in TABLE_SUFFIXES:
        return None
    rows = [row.cells for row in read_rows(path)[0]]
    # A first column without a name holds the row numbers of a data frame.
    rows = rows if rows[0][0] else [row[1:] for row in rows]
    if not all(row and row[0] and not any(row[1:]) for row in rows):
        return None
    cells = [row[0] for row in rows]
    # A column that is mostly numbers holds numbers, and their reader names any stray text.
    body = cells[1:] or cells
    if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in body) > len(body):
        return None
    has_header = suffix != ".txt" and len(cells) > 1 and cells[0] not in {*body, *classes}
    labels = cells[has_header:]
    if (
        has_header
        and not classes
        and labels.count(labels[0]) == 1
        and len(set(labels)) < len(labels)
    ):
        raise InputError(
            f"cannot tell if {labels[0]!r} is a header or a label that occurs once; remove any "
            "title above the header, or move that label further down",
            path,
        )
    return np.array(labels)
