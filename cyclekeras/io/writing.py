"""Writes arrays as .npy, tables or a grid of images."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.images import write_image_grid
from cyclekeras.io.spreadsheet import for_spreadsheet

OUTPUT_SUFFIXES = (".npy", ".csv", ".tsv", ".png")


def check_output(path: str | os.PathLike[str]) -> Path:
    """Refuses a file name that `write_array` could not write, before any work is done."""
    path = Path(path)
    if path.suffix.lower() not in OUTPUT_SUFFIXES or path.is_dir():
        raise InputError(f"the output must be a file ending in {', '.join(OUTPUT_SUFFIXES)}", path)
    return path


def write_array(
    path: str | os.PathLike[str],
    values: np.ndarray,
    columns: Sequence[str] | None = None,
    given: Sequence[Any] | np.ndarray | None = None,
    given_name: str = "given",
) -> None:
    """Writes .npy, a CSV or TSV table, or a PNG grid of images, by the file's suffix.

    Args:
        given: For values of shape (rows, draws, ...), what each row was drawn for. A table gets
            it as a last column called `given_name`; a grid shows each row on its own line.
    """
    path, values = check_output(path), np.asarray(values)
    draws = None if given is None else values.shape[1]
    examples = values if given is None else values.reshape(-1, *values.shape[2:])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".npy":
            with path.open("wb") as file:
                np.save(file, values, allow_pickle=False)
        elif path.suffix.lower() == ".png":
            write_image_grid(path, examples, draws)
        else:
            rows = examples.reshape(len(examples), -1)
            names = columns or [f"x{index + 1}" for index in range(rows.shape[1])]
            if given is None:
                write_table(path, rows, names)
            else:
                labels = np.repeat(np.asarray(given, str), draws or 1).tolist()
                write_table(path, rows, names, given_name, labels)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", path) from error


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
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows([[for_spreadsheet(name) for name in columns], *rows])
