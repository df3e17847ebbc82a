"""Reads the y side of a cycle, which holds either labels or values."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array, read_array
from cyclekeras.io.labels import read_text_labels

KINDS = ("auto", "labels", "values")
MOST_NUMBERED_CLASSES = 100


def read_targets(
    path: str | os.PathLike[str],
    kind: str = "auto",
    classes: Sequence[str] = (),
    column: str | None = None,
) -> Array | np.ndarray:
    """An `Array` of values, or the name of each row's class.

    With `kind="auto"`, labels are one column of text or of a few whole numbers, or one-hot rows.

    Args:
        classes: Names known to be labels, so that a first line with one is not a header.
        column: The column of a table that holds the labels, if it has one of this name.
    """
    if kind not in KINDS:
        raise InputError(f"y_kind must be one of {', '.join(KINDS)}, not {kind!r}")
    if kind != "values" and (names := read_text_labels(Path(path), classes, column)) is not None:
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
