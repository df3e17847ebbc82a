"""Reads the few rows of x whose y is known."""

import math
from pathlib import Path

import numpy as np

from cyclekeras.cycle_cvae.unpaired import Pairs
from cyclekeras.errors import InputError, located
from cyclekeras.io import binary_arrays
from cyclekeras.io.arrays import Array, as_array, checked_rows, is_table, named, read_array
from cyclekeras.io.columns import numbers
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.table import Table, places_of
from cyclekeras.io.targets import class_indices


def read_pairs(path: str, x: Array, y: Array | list[str], options: ReadOptions) -> Pairs:
    """From a table of both sides, a .npz with `x` and `y`, or a folder of images for each label.

    Args:
        x: The unpaired x, whose columns and shape the pairs must have.
        y: Likewise, or the names of the classes.
    """
    if not Path(path).exists():
        raise InputError("no such file or folder", path)
    if is_table(path):
        rows, targets = _from_table(Table(path, options, named(x.columns)), x, y)
    elif isinstance(y, Array):
        is_archive = Path(path).suffix.lower() == ".npz"
        arrays = binary_arrays.read_numpy(Path(path)) if is_archive else {}
        if not {"x", "y"} <= arrays.keys():
            raise InputError("pairs need a table of both sides, or a .npz with x and y", path)
        rows, targets = (as_array(arrays[side], None, Path(path)).values for side in "xy")
    else:
        labelled = read_array(path, columns=x.columns, options=options)
        if labelled.labels is None:
            raise InputError("the pairs have no labels; in a .npz, call them y", path)
        rows, targets = labelled.values, labelled.labels
    with located(path):
        rows = checked_rows(rows, "x", x.values.shape[1:])
        if len(rows) != len(targets):
            raise InputError(f"the pairs have {len(rows)} rows of x but {len(targets)} of y")
        if isinstance(y, Array):
            return rows, checked_rows(targets, "y", y.values.shape[1:])
    names = [name if name in y else name.removesuffix(".0") for name in targets.astype(str)]
    return rows, class_indices(np.array(names), y, path)


def _from_table(table: Table, x: Array, y: Array | list[str]) -> Pairs:
    """Columns go by name where both files have names. Otherwise those of x come first."""
    places, x_size = table.data_places(), math.prod(x.values.shape[1:])
    of_x = places[:x_size]
    if x.columns and table.names:
        of_x = places_of(x.columns, table.names, table.path)
    of_y = [place for place in places if place not in of_x]
    if isinstance(y, Array) and y.columns and table.names:
        of_y = places_of(y.columns, table.names, table.path)
    y_size = math.prod(y.values.shape[1:]) if isinstance(y, Array) else 1
    if (len(of_x), len(of_y)) != (x_size, y_size):
        cause = f"pairs need {x_size} columns of x and {y_size} of y, not {len(places)} in all"
        raise InputError(cause, table.path)
    targets = numbers(table, of_y) if isinstance(y, Array) else np.array(table.labels(of_y[0]))
    return numbers(table, of_x), targets
