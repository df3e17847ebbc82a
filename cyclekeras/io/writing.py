"""Writes arrays as .npy, tables or a grid of images."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.cells import kind_of
from cyclekeras.io.frames import Columns, by_name, column_names, numbered
from cyclekeras.io.images import write_image_grid
from cyclekeras.io.ownership import FilePath, check_output, drafted
from cyclekeras.io.spreadsheet import for_spreadsheet

OUTPUT_SUFFIXES = (".npy", ".csv", ".tsv", ".png")


def check_array_output(
    path: FilePath,
    overwrite: bool = False,
    inputs: Iterable[FilePath | None] = (),
    suffixes: Sequence[str] = OUTPUT_SUFFIXES,
) -> Path:
    """Refuses a file that `write_array` could not or may not write, before any work is done."""
    if Path(path).suffix.lower() not in suffixes or Path(path).is_dir():
        raise InputError(f"the output must be a file ending in {', '.join(suffixes)}", path)
    return check_output(path, overwrite, inputs)


def write_array(
    path: FilePath,
    values: Any,
    columns: Columns = None,
    given: Sequence[Any] | np.ndarray | None = None,
    given_name: str = "given",
    overwrite: bool = False,
) -> None:
    """Writes .npy, a CSV or TSV table, or a PNG grid of images, by the file's suffix.

    Args:
        values: An array, or a DataFrame of numbers.
        given: For values of shape (rows, draws, ...), what each row was drawn for. A table gets
            it as a last column called `given_name`; a grid shows each row on its own line.
        overwrite: Replace the file if it exists.

    Example:
        >>> ck.data.write_array("points.csv", np.array([[1.0, 2.5]]), ["a", "b"])
        >>> open("points.csv").read().split()
        ['a,b', '1,2.5']
    """
    path, columns = check_array_output(path, overwrite), columns or column_names(values)
    values = np.asarray(by_name(values, columns))
    draws = None if given is None else values.shape[1]
    examples = values if given is None else values.reshape(-1, *values.shape[2:])
    suffix = path.suffix.lower()
    if suffix == ".png" and not (examples.ndim == 3 or examples.shape[3:] in ((1,), (3,))):
        raise InputError(
            f"rows of shape {examples.shape[1:]} are no images; use .npy or .csv", path
        )
    with drafted(path) as draft:
        if suffix == ".npy":
            with draft.open("wb") as file:
                np.save(file, values, allow_pickle=False)
        elif suffix == ".png":
            write_image_grid(draft, examples, draws)
        else:
            rows = examples.reshape(len(examples), -1)
            labels = () if given is None else np.repeat(np.asarray(given, str), draws or 1).tolist()
            names = [*map(str, columns or numbered("x", rows.shape[1]))]
            write_table(draft, rows, names, None if given is None else given_name, labels)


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
        rows = [[*row, for_spreadsheet(name)] for row, name in zip(rows, labels, strict=True)]
    write_rows(path, columns, rows)


def write_rows(
    path: Path, header: Sequence[str] | None, rows: Iterable[Sequence[str]], separator: str = ","
) -> None:
    """Writes cells as they are, between tabs if the file ends in `.tsv`."""
    delimiter = "\t" if path.suffix.lower() == ".tsv" else separator
    with path.open("w", encoding="utf-8", newline="") as file:
        if header:
            # Quotes show a reader that names such as 2019 are a header.
            quoting: Any = csv.QUOTE_ALL if kind_of(header[0]) == "number" else csv.QUOTE_MINIMAL
            writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
            writer.writerow(map(for_spreadsheet, header))
        csv.writer(file, delimiter=delimiter).writerows(rows)
