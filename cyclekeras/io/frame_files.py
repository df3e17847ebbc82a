"""Reads a table of mixed columns, and keeps what is needed to write one like it."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cyclekeras.errors import InputError
from cyclekeras.io import formats
from cyclekeras.io.columns import typed_columns
from cyclekeras.io.headers import Hints
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.spellings import Spelling, bare_numbers, with_digits
from cyclekeras.io.spreadsheet import from_spreadsheet
from cyclekeras.io.table import TABLE_SUFFIXES, Table
from cyclekeras.io.text import FilePath, folded, suffix_of

_PARQUET_ROWS = 65_536


@dataclasses.dataclass(frozen=True)
class TableFile:
    """A table as a frame. Parquet keeps its types; other formats give numbers and text.

    Attributes:
        frame: Without a header, its columns count from 0. Its index has the lines of a text file.
        spellings: Of the columns of numbers, by name.
        cells: The same frame as it was written, unless the format has types.
    """

    path: FilePath
    frame: pd.DataFrame
    spellings: Mapping[str, Spelling] = dataclasses.field(default_factory=dict)
    separator: str = ","
    cells: pd.DataFrame | None = None


def read_table_file(
    path: FilePath,
    options: ReadOptions = NO_OPTIONS,
    text_columns: Collection[str] = (),
    names: Sequence[str] = (),
) -> TableFile:
    """The whole table.

    Args:
        text_columns: Those to leave as text, though they hold numbers.
        names: The columns that are expected. A first row that has only such names is the header.
    """
    first, *rest = read_table_parts(path, options, text_columns, names)
    return dataclasses.replace(first, frame=pd.concat([part.frame for part in (first, *rest)]))


def read_table_parts(
    path: FilePath, options: ReadOptions, text_columns: Collection[str], names: Sequence[str]
) -> Iterator[TableFile]:
    """As `read_table_file`, but Parquet comes in parts that need little memory."""
    if not Path(path).is_file():
        raise InputError("no such file", path)
    if suffix_of(path) not in TABLE_SUFFIXES:
        raise InputError(f"expected a table ({', '.join(TABLE_SUFFIXES)})", path)
    if suffix_of(path) == ".parquet":
        yield from (TableFile(path, frame) for frame in _parquet_frames(path))
    else:
        yield _spelt_table(Table(path, options, _hints(names)), {*map(folded, text_columns)}, names)


def _hints(names: Sequence[str]) -> Hints:
    known = {*map(folded, names)}

    def sure(cells: list[str]) -> bool | None:
        found = {folded(from_spreadsheet(cell)) for cell in cells if cell}
        # One name alone, in a row of several cells, may be a title.
        is_part = found <= known and (len(found) > 1 or len(cells) == 1)
        return True if known and (known <= found or is_part) else None

    return Hints(sure, likely=lambda cells: len(cells) != len(names) if names else None)


def _spelt_table(table: Table, text_columns: Collection[str], expected: Sequence[str]) -> TableFile:
    places = table.data_places()
    names = [table.names[place] for place in places] if table.names else None
    keys = names or (expected if len(expected) == len(places) else [""] * len(places))
    cells = pd.DataFrame({place: table.columns[place].to_pandas() for place in places})
    bare = {
        place: found
        for place, key in zip(places, keys, strict=True)
        if folded(key) not in text_columns and (found := bare_numbers(cells[place]))
    }
    for place, (digits, _) in bare.items():
        table.columns[place] = pa.chunked_array(pa.array(digits, pa.string())).combine_chunks()
    numbers = {p: x for p, x in typed_columns(table, list(bare)).items() if x.dtype.kind in "if"}
    for place in set(places) - numbers.keys():
        escaped = cells[place].str.startswith("'")
        cells.loc[escaped, place] = cells[place][escaped].map(from_spreadsheet)
    frame = pd.DataFrame({p: numbers.get(p, cells[p].mask(cells[p] == "")) for p in places})

    has_commas = any(_has_decimal_comma(bare[place][0], frame[place]) for place in numbers)
    spellings = {
        key: with_digits(bare[place][1], bare[place][0], "," if has_commas else ".")
        for place, key in zip(places, keys, strict=True)
        if key and place in numbers
    }
    frame, cells = (
        x.set_axis(names or range(len(places)), axis=1).set_axis(_lines(table, len(x)))
        for x in (frame, cells)
    )
    separator = table.separator if table.separator in (";", "|") else ","
    return TableFile(table.path, frame, spellings, separator, cells)


def _has_decimal_comma(cells: pd.Series, numbers: pd.Series) -> bool:
    """Whether a cell was read as less than it would be with a comma that groups thousands."""
    with_comma = cells.str.contains(r",\d*[1-9]")
    return bool((numbers[with_comma] % 1 != 0).any() and not cells.str.contains(r",.*\.").any())


def _lines(table: Table, count: int) -> pd.Index:
    first = table.head[0].line
    if table.text.count("\n") == first + count - 2:  # No row is blank or has several lines.
        return pd.RangeIndex(first, first + count, name="line")
    return pd.Index([row.line for row in table.rows], name="line")


def _parquet_frames(path: FilePath) -> Iterator[pd.DataFrame]:
    with formats.parquet_file(path) as file:
        is_empty = not file.metadata.num_rows
        for batch in file.iter_batches(_PARQUET_ROWS, use_threads=False):
            frame = batch.to_pandas(use_threads=False)
            frame = frame.reset_index(drop=not any(frame.index.names))
            # pandas makes decimals of whole numbers among which one is missing.
            for name, column in zip(batch.column_names, batch.columns, strict=True):
                if pa.types.is_integer(column.type) and column.null_count and name in frame:
                    frame[name] = pd.arrays.ArrowExtensionArray(column).astype("Int64")
            yield frame
    if is_empty:
        raise InputError("the table has a header but no rows", path)
