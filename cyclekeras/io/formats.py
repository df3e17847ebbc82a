"""The cells of delimited text, workbooks, Parquet and JSON Lines, before any has a meaning."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cyclekeras.errors import InputError
from cyclekeras.io.cells import NUMBER, SPELLINGS, Row, as_cell, kind_of, tidied
from cyclekeras.io.text import FilePath, json_records, read_bytes, suffix_of

HEAD_ROWS = 100
WHOLE_LINES = "\0"


def find_separator(text: str, path: FilePath, decimal: str | None, labels: bool) -> str:
    """What splits most of the first lines alike. A `.txt` of `labels` has one on each line."""
    numbered = enumerate(text.split("\n", HEAD_ROWS)[:HEAD_ROWS], 1)
    head = {number: line.strip() for number, line in numbered if line.strip()} or {1: ""}
    lines = list(head.values())

    def fit(separator: str) -> tuple[int, bool]:
        widths = Counter(map(len, csv.reader((x[:100_000] for x in lines), delimiter=separator)))
        most = (n for width, n in widths.items() if width > 1 and (n > 1 or widths[1] < 3))
        rows = max(most, default=0)
        # On a tie, commas are more likely to be decimal marks than the others are to be content.
        return rows, rows > 0 and separator in "\t;"

    separator = max(",\t;|", key=fit)
    if suffix_of(path) in (".txt", ""):
        words = [re.split(" +", line) for line in lines[len(lines) // 2 :]]
        numbers = [bool(re.fullmatch(NUMBER, word)) for line in words for word in line]
        spaced = all(len(line) > 1 and not line[0].endswith(",") for line in words)
        cells = [cell for line in lines[len(lines) // 2 :] for cell in re.split(r"[\s,;|]+", line)]
        if labels and 2 * [*map(kind_of, cells)].count("number") <= len(cells):
            return WHOLE_LINES
        if spaced and (all(numbers) or (any(numbers) and fit(separator)[0] <= len(lines) // 2)):
            return " "
    # One column with commas in its numbers looks like two columns, but for a line with no comma.
    start = next((i for i, line in enumerate(lines) if re.fullmatch(NUMBER, line)), 0)
    fits = all(re.fullmatch(SPELLINGS.get(decimal or "", NUMBER), line) for line in lines[start:])
    commas = [(number, line) for number, line in list(head.items())[start:] if "," in line]
    if separator != ",":
        return separator
    if fits and commas and not all("," in line for line in lines[max(start - 1, 0) :]):
        if decimal:
            return WHOLE_LINES
        cause = "may be two cells, or one with a decimal comma; for one, add --decimal ,"
        raise InputError(f"{commas[0][1]!r} {cause} and for two, --decimal .", path, commas[0][0])
    return separator


def delimited_rows(text: str, separator: str, path: FilePath) -> Iterator[Row]:
    """The rows that are not blank, titles and header included."""
    lines = (match[0] for match in re.finditer(".*\n|.+", text))
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A cell may be a whole document.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error("a quote swallows the next rows")
            if any(cells := [*map(tidied, cells)]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f'broken quoting: {error}; write a quote in a cell as in "5"" disk"'
        raise InputError(cause, path, line) from None


def delimited_columns(body: str, separator: str, width: int) -> list[Any] | None:
    """The same cells as Arrow columns, many times as fast, or None if the rows are irregular."""
    import pyarrow as pa
    from pyarrow import compute, csv

    edge, body = f"[^{separator}\n]", f"\n{body}\n"
    quoted = rf'"(?<!{edge}")(?:[^"\n]++|"")*+"(?!{edge})'
    if ('"' in body and '"' in re.sub(quoted, "", body)) or (separator == " " and "\n " in body):
        return None
    body = re.sub(r'\n(?:[^\S\n]|"[^\S\n]*"(?!")|' + re.escape(separator) + ")+(?=\n)", "", body)
    types = {str(place): pa.string() for place in range(width)}
    try:
        table = csv.read_csv(
            pa.py_buffer(body.encode()),
            csv.ReadOptions(column_names=list(types), use_threads=False),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=types),
        )
    except ValueError:
        return None
    return [compute.utf8_trim_whitespace(column).combine_chunks() for column in table.columns]


def workbook_rows(path: FilePath, sheet: str | None) -> list[Row]:
    """The rows of the only sheet that is filled, or else of `sheet`."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        every = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = {found.name: found for found in every if found.start}
    except calamine.CalamineError as error:
        raise InputError(f"not a readable workbook ({error})", path) from None
    if len(sheets) > 1 and sheet not in sheets:
        raise InputError(f"has the sheets {list(sheets)}; choose one with --sheet", path)
    return [
        Row(line, cells)
        for name, found in sheets.items()
        if len(sheets) == 1 or name == sheet
        for line, values in enumerate(found.to_python(), (found.start or [0])[0] + 1)
        if any(cells := [*map(as_cell, values)])
    ]


def json_rows(path: FilePath) -> tuple[list[str], list[Row]]:
    """The keys of all records, and a row for each record."""
    records = list(json_records(path))
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    return keys, [Row(line, [as_cell(r.get(key)) for key in keys]) for line, r in records]


def parquet_columns(path: FilePath) -> tuple[list[str], list[Any]]:
    """The names and cells of the columns. A data frame's index comes first, with no name."""
    import pyarrow as pa

    def cells(column: Any) -> Any:
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return column.cast("string").fill_null("").combine_chunks()
        return pa.array(map(as_cell, column.to_pylist()), "string")

    with parquet_file(path) as file:
        table = file.read()
        names = [re.sub(r"^__index_level_\d+__$", "", name) for name in table.column_names]
        places = sorted(range(len(names)), key=lambda place: bool(names[place]))
        return [names[place] for place in places], [cells(table[place]) for place in places]


@contextlib.contextmanager
def parquet_file(path: FilePath) -> Iterator[Any]:
    """An open Parquet file. Whatever goes wrong while it is read is an `InputError`."""
    import pyarrow as pa
    from pyarrow import parquet

    is_plain = Path(path).suffix.lower() == ".parquet" and Path(path).is_file()
    source = path if is_plain and Path(path).stat().st_size else pa.BufferReader(read_bytes(path))
    try:
        with parquet.ParquetFile(source) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"not a readable Parquet file ({error})", path) from None
