"""Reads arrays whose first axis counts examples."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from numpy.lib.recfunctions import structured_to_unstructured

from cyclekeras.errors import InputError, located
from cyclekeras.io import binary_arrays
from cyclekeras.io.columns import numbers
from cyclekeras.io.headers import Hints
from cyclekeras.io.images import read_image_folder
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.spreadsheet import from_spreadsheet
from cyclekeras.io.table import TABLE_SUFFIXES, Table, places_of
from cyclekeras.io.text import FilePath, folded, suffix_of


@dataclasses.dataclass(frozen=True)
class Array:
    """Finite numbers with one example a row.

    Attributes:
        values: Float64 of shape (rows, columns) for a table; otherwise float32 with more axes.
            Images are (rows, height, width, channels), and 8-bit pixels are brought to [0, 1].
        columns: The names in a table's header.
        labels: One class a row, where the source has them.
    """

    values: np.ndarray
    columns: list[str] | None = None
    labels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray | slice) -> "Array":
        """The same data with only these rows."""
        labels = None if self.labels is None else self.labels[rows]
        return Array(self.values[rows], self.columns, labels)


def read_array(
    path: FilePath,
    label: str | None = None,
    columns: Sequence[str] | None = None,
    options: ReadOptions = NO_OPTIONS,
) -> Array:
    """Reads a table of numbers, .npy, .npz, IDX, SVHN's .mat or a folder of images.

    Args:
        label: The column of a table that holds classes rather than data.
        columns: Read only these columns, in this order, if the file names its columns.

    >>> _ = open("trees.csv", "w").write("height,kind\\n21.5,oak\\n18,elm\\n")
    >>> trees = ck.data.read_array("trees.csv", label="kind")
    >>> trees.values.tolist(), trees.labels.tolist()
    ([[21.5], [18.0]], ['oak', 'elm'])
    """
    path = Path(path)
    suffix = path.suffix.lower()
    labels: np.ndarray | None
    if not path.exists():
        raise InputError("no such file or folder", path)
    if path.is_dir():
        values, labels = read_image_folder(path, options.resize)
    elif is_table(path):
        return table_array(Table(path, options, named(columns, label)), label, columns)
    elif suffix in (".npy", ".npz"):
        values, labels = binary_arrays.values_and_labels(binary_arrays.read_numpy(path), path)
    elif suffix == ".mat":
        values, labels = binary_arrays.read_svhn(path)
    elif re.search(r"[-._]idx\d?(-\w+)?(\.gz)?$", path.name.lower()):
        values, labels = binary_arrays.read_idx_with_labels(path)
    else:
        raise InputError(
            f"expected a table ({', '.join(TABLE_SUFFIXES)}), .npy, .npz, .mat, IDX or a folder "
            "of images",
            path,
        )
    array = as_array(values, labels, path)
    if columns is None or array.columns is None:
        return array
    values = array.values[:, places_of(columns, array.columns, path)]
    return Array(values, list(columns), array.labels)


def is_table(path: FilePath) -> bool:
    return suffix_of(path) in TABLE_SUFFIXES and not Path(path).is_dir()


def named(columns: Sequence[str] | None, label: str | None = None) -> Hints:
    """A row with these names is the header. Where columns are known, other numbers are data."""
    names = {*map(folded, [*(columns or ()), *([label] if label else ())])}
    return Hints(
        sure=lambda cells: (
            (bool(names) and names <= {folded(from_spreadsheet(c)) for c in cells}) or None
        ),
        likely=lambda _: False if columns else None,
    )


def table_array(
    table: Table, label: str | None = None, columns: Sequence[str] | None = None
) -> Array:
    """A table's numbers and labels. See `read_array`."""
    places, names, labels = table.data_places(), table.names, None
    if label is not None:
        if names is None:
            raise InputError(f"no column is called {label!r}; the table has no header", table.path)
        (place,) = places_of([label], names, table.path)
        labels, places = np.array(table.labels(place)), [p for p in places if p != place]
    if names is not None and columns is not None:
        places = [places[i] for i in places_of(columns, [names[p] for p in places], table.path)]
    if not places:
        raise InputError("the table has no column of numbers", table.path)
    return Array(numbers(table, places), names and [names[place] for place in places], labels)


def as_array(values: Any, labels: Any = None, path: Path | None = None) -> Array:
    """Checks that values are finite numbers, and gives them the shape and type of an `Array`."""
    values, columns = np.asarray(values), None
    if values.dtype.names:
        columns = list(values.dtype.names)
        if text := [name for name in columns if values.dtype[name].kind not in "biuf"]:
            raise InputError(f"column {text[0]!r} does not hold numbers", path)
        values = structured_to_unstructured(values, np.float64)
    if values.dtype.kind not in "biuf":
        raise InputError(f"the array holds {values.dtype.name} values, not real numbers", path)
    if values.ndim == 0 or values.size == 0:
        raise InputError(f"the array of shape {values.shape} has no rows of values", path)
    if values.ndim <= 2:
        values = values.astype(np.float64).reshape(len(values), -1)
    elif values.dtype == np.uint8:
        values = (values[..., None] if values.ndim == 3 else values) / np.float32(255)
    else:
        values = values.astype(np.float32, copy=False)
    require_finite(values, columns, path)
    if labels is not None:
        labels = np.asarray(labels)
        if labels.size != len(values):
            raise InputError(f"{len(values)} rows, but labels of shape {labels.shape}", path)
        labels = binary_arrays.tidy_labels(labels.ravel())
    return Array(values, columns, labels)


def require_finite(
    values: np.ndarray, columns: Sequence[str] | None = None, path: Path | None = None
) -> None:
    """Names the first NaN or infinity, counting rows and columns from 1."""
    finite = np.isfinite(values).reshape(len(values), -1)
    if not finite.all():
        row, column = divmod(int(np.argmin(finite)), finite.shape[1])
        name = repr(columns[column]) if columns else column + 1
        value = values[row].ravel()[column]
        raise InputError(
            f"row {row + 1}, column {name} is {value}; fill in a finite number or drop the row",
            path,
        )


def checked_rows(values: npt.ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Finite float32 rows of this shape. Only axes of size 1 may be missing or extra."""
    try:
        rows = np.asarray(values, "float32")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
    sizes = [[size for size in sizes if size != 1] for sizes in (rows.shape[1:], shape)]
    if not rows.ndim or not len(rows) or sizes[0] != sizes[1]:
        raise InputError(f"{name} needs rows of shape {shape}, but its shape is {rows.shape}")
    with located(name):
        require_finite(rows)
    return rows.reshape(len(rows), *shape)
