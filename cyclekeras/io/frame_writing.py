"""Writes a frame of mixed columns."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from cyclekeras.errors import InputError
from cyclekeras.io.frame_files import TableFile
from cyclekeras.io.ownership import drafted
from cyclekeras.io.spellings import Spelling
from cyclekeras.io.spreadsheet import for_spreadsheet
from cyclekeras.io.text import FilePath
from cyclekeras.io.writing import check_array_output, write_rows

_SUFFIXES = (".csv", ".tsv", ".parquet", ".npy")


def check_frame_output(path: FilePath, overwrite: bool, inputs: Iterable[FilePath | None]) -> Path:
    """Refuses a file that `write_frame` could not or may not write, before any work is done."""
    return check_array_output(path, overwrite, inputs, _SUFFIXES)


def write_table(path: FilePath, frame: pd.DataFrame, overwrite: bool = False) -> None:
    """Writes a DataFrame as CSV, TSV or Parquet, by the suffix. No text becomes a formula.

    Example:
        >>> import pandas as pd
        >>> ck.tables.write_table("notes.csv", pd.DataFrame({"note": ["=1+1"], "size": [2.5]}))
        >>> open("notes.csv").read().split()
        ['note,size', "'=1+1,2.5"]
    """
    write_frame(check_frame_output(path, overwrite, ()), frame)


def write_frame(path: Path, frame: pd.DataFrame, like: TableFile | None = None) -> None:
    """Writes CSV, TSV, Parquet or, for numbers, `.npy`, by the suffix. It replaces the file.

    Args:
        like: Whose spellings and separator to use. If it has `cells`, then the frame ends in its
            columns and repeats its rows, and every cell that is unchanged keeps its own spelling.
    """
    suffix, like = path.suffix.lower(), like or TableFile(path, frame)
    if suffix == ".npy" and (text := [n for n, t in frame.dtypes.items() if t.kind not in "biuf"]):
        raise InputError(f"column {text[0]!r} does not hold numbers; use .csv or .parquet", path)
    with drafted(path) as draft:
        if suffix == ".npy":
            with draft.open("wb") as file:
                np.save(file, frame.to_numpy(float, na_value=np.nan))
        elif suffix == ".parquet":
            mixed = [n for n, x in frame.items() if pd.api.types.infer_dtype(x).startswith("mixed")]
            frame.astype(dict.fromkeys(mixed, "str")).rename(columns=str).to_parquet(
                draft, index=False
            )
        else:
            columns = [_text(frame, place, like) for place in range(-frame.shape[1], 0)]
            is_numbered = list(frame.columns) == list(range(frame.shape[1]))
            header = None if is_numbered else [*map(str, frame.columns)]
            write_rows(draft, header, zip(*columns, strict=True), like.separator)


def _text(frame: pd.DataFrame, place: int, like: TableFile) -> np.ndarray:
    """The cells of the column at this place from the right."""
    column, is_number = frame.iloc[:, place], frame.dtypes.iloc[place].kind in "iuf"
    spelling = like.spellings.get(str(column.name), Spelling())
    if is_number:
        # Through its shortest spelling, float32's 0.1 stays 0.1.
        exact = column.astype("str").astype(float) if column.dtype.name.endswith("t32") else column
        codes, distinct = pd.factorize(exact)
        text = np.array([*map(spelling.spell, distinct.tolist()), spelling.missing], object)[codes]
    else:
        text = column.astype("str").fillna("").to_numpy(object)
    if like.cells is not None and -place <= like.cells.shape[1]:
        rows = np.arange(len(frame)) % len(like.frame)
        before, now = like.frame.iloc[rows, place], column.set_axis(like.frame.index[rows])
        kept = now.isna() | (before.notna() & (before.astype("str") == now.astype("str")))
        text = np.where(kept, like.cells.iloc[rows, place].to_numpy(object), text)
    return text if is_number else np.array([*map(for_spreadsheet, text)], object)
