"""The one reader of tables, whatever their format and whatever they hold."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from cyclekeras.errors import InputError
from cyclekeras.io import formats
from cyclekeras.io.cells import Row, kind_of
from cyclekeras.io.headers import Hints, count_titles, is_header
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.spreadsheet import from_spreadsheet
from cyclekeras.io.text import JSON_SUFFIXES, FilePath, composed, folded, read_text, suffix_of

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *JSON_SUFFIXES, *_WORKBOOKS)
# Excel's line that names the separator, and the fence of a table copied from Markdown.
_NO_ROW = re.compile(r"(?:sep=.?|```\w*)(?=\n)")


class Table:
    """A table's cells as text: as `rows` for Python, and as `columns` for Arrow.

    Each view is made when it is first used, so a small table needs neither Arrow nor pandas.

    Attributes:
        names: The header's cells, or None without a header.
        separator, text: Empty for a format that has types of its own.
    """

    def __init__(self, path: FilePath, options: ReadOptions, hints: Hints) -> None:
        self.path, self.options, self.separator, self.text = path, options, "", ""
        self.names: list[str] | None = None
        self._rows: list[Row] | None = None
        suffix = suffix_of(path)
        if suffix == ".parquet":
            self.names, self.columns = formats.parquet_columns(path)
        elif suffix in JSON_SUFFIXES:
            self.names, self._rows = formats.json_rows(path)
        elif suffix in _WORKBOOKS:
            self._rows = formats.workbook_rows(path, options.sheet)
        else:
            text = read_text(path).rstrip(" \n").removesuffix("\n```")
            self.text = text[mark.end() :] if (mark := _NO_ROW.match(text)) else text
            self.separator = formats.find_separator(self.text, path, options.decimal, hints.labels)
        self.head = list(itertools.islice(self._rows_from(1), formats.HEAD_ROWS))
        if not self.head or self.names == []:
            raise InputError("the file is empty", path)
        self.width, self._first_line = len(self.head[0].cells), self.head[0].line
        if self.names is None:
            self._take_header(hints)
        if self.names is not None:
            self.names = [from_spreadsheet(composed(name.strip())) for name in self.names]

    @functools.cached_property
    def rows(self) -> list[Row]:
        """The rows of data, each with a cell for every column."""
        rows = list(self._rows_from(self.head[0].line))
        for line, cells in rows:
            if len(cells) < self.width or any(cells[self.width :]):
                cause = f"the row has {len(cells)} cells, but line {self._first_line} has"
                advice = "; quote a cell that holds a separator" * (len(cells) > self.width)
                raise InputError(f"{cause} {self.width}{advice}", self.path, line)
            del cells[self.width :]
        return rows

    @functools.cached_property
    def columns(self) -> list[Any]:
        """The same cells as Arrow arrays of strings."""
        import pyarrow as pa

        first = self.head[0]
        if self.separator and len(first.cells) == self.width:
            body = composed(self.text.split("\n", first.line - 1)[-1])
            if columns := formats.delimited_columns(body, self.separator, self.width):
                return columns
        return [pa.array(cells) for cells in zip(*(row.cells for row in self.rows), strict=True)]

    def data_places(self) -> list[int]:
        """The columns, but for nameless ones that are empty or, at the left, count the rows."""

        def is_data(place: int) -> bool:
            cells = self.columns[place].to_pylist()
            counts = place == 0 and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
            return any(cells) and not counts

        return [p for p in range(self.width) if not self.names or self.names[p] or is_data(p)]

    def labels(self, place: int) -> list[str]:
        """A column's cells as they are spelt."""
        cells = self.columns[place].to_pylist()
        if "" in cells:
            raise self.fault(cells.index(""), place, "is empty; every row needs a label")
        spelling = {cell: from_spreadsheet(composed(cell)) for cell in set(cells)}
        return [spelling[cell] for cell in cells]

    def fault(self, row: int, place: int, cause: str) -> InputError:
        """An error that names a cell's line and column."""
        name = repr(self.names[place]) if self.names and self.names[place] else place + 1
        return InputError(f"column {name} {cause}", self.path, self.rows[row].line)

    def _rows_from(self, line: int) -> Iterator[Row]:
        if self.separator:
            rows = formats.delimited_rows(self.text, self.separator, self.path)
        elif self._rows is None:
            values = enumerate(zip(*self.columns, strict=True), 1)
            rows = (Row(number, [cell.as_py() for cell in cells]) for number, cells in values)
        else:
            rows = iter(self._rows)
        return itertools.dropwhile(lambda row: row.line < line, rows)

    def _take_header(self, hints: Hints) -> None:
        self.head = self.head[count_titles(self.head, hints, self.options.header) :]
        first, last = self.head[0], self.head[-1]
        # NumPy writes a header as a comment.
        names = first.cells[first.cells[0] == "#" and len(first.cells) > len(last.cells) :]
        names[0] = names[0].removeprefix("# ")
        head = [Row(first.line, names), *self.head[1:]]
        is_list = hints.labels and suffix_of(self.path) in (".txt", "") and first.line == 1
        body = self._rows_from(first.line + 1)
        found = is_header(head, body, hints, self.options.header, is_list)
        # Numbers are quoted, where those below are not, to show that they are names.
        if not found and self.separator and kind_of(names[0]) == kind_of(last.cells[0]) == "number":
            lines = self.text.split("\n", last.line)
            found = lines[first.line - 1][:1] == '"' != lines[last.line - 1][:1] or found
        if found is None:
            cause = f"cannot tell if {', '.join(first.cells)[:80]!r} is a header or data"
            raise InputError(
                f"{cause}; say which with --header or --noheader", self.path, first.line
            )
        self._first_line, self.width = first.line, head[0].width
        if not found:
            self.width = max(first.width, min(len(first.cells), *(r.width for r in self.head[-2:])))
            return
        self.names, self.head = names[: self.width], self.head[1:]
        if not self.head:
            raise InputError("the table has a header but no rows", self.path)
        # R gives the column of row names no cell in the header.
        if all(r.width == self.width + 1 > 2 and kind_of(r.cells[0]) == "word" for r in self.head):
            self.names, self.width = ["", *self.names], self.width + 1


def places_of(wanted: Sequence[str], names: Sequence[str], path: FilePath | None) -> list[int]:
    """Where the wanted columns are among `names`. Case counts only between names alike."""
    if list(wanted) == list(names):
        return list(range(len(names)))
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        alike.setdefault(folded(name), []).append(place)
    places = []
    for name in wanted:
        found = alike.get(folded(name), [])
        found = [place for place in found if names[place] == composed(name)] or found
        if len(found) != 1:
            cause = "more than one column" if found else "no column"
            raise InputError(f"{cause} is called {name!r}; the header has {list(names)}", path)
        places += found
    return places
