"""Text files and CSV or TSV rows, as people save them."""

import csv
import io
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from cyclekeras.errors import InputError

_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 200


class Row(NamedTuple):
    """The stripped cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]


def read_text(path: str | os.PathLike[str]) -> str:
    """A UTF-8 file's text, with plain line ends. An empty file is an error."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text; save the file as UTF-8", path, line) from None
    except OSError as error:
        raise InputError(str(error.strerror).lower(), path) from None
    if not text:
        raise InputError("the file is empty", path)
    if "\0" in text:
        raise InputError("not UTF-8 text; save the file as UTF-8", path)
    return text


def read_rows(path: str | os.PathLike[str]) -> tuple[list[Row], str]:
    """A table's rows that are not blank, title and header included, and its separator."""
    text = read_text(path)
    separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    if not any(_fit(text, separator)):
        separator = ","
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append(Row(line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"broken quoting: {error}", path, line) from None
    if not rows:
        raise InputError("the file is empty", path)
    return rows, separator


def _fit(text: str, separator: str) -> tuple[int, bool]:
    """How many of the first rows this separator splits into one and the same number of cells."""
    lines = text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS]
    try:
        widths = Counter(len(cells) for cells in csv.reader(lines, delimiter=separator))
    except csv.Error:
        return 0, False
    rows = max((count for width, count in widths.items() if width > 1), default=0)
    # On a tie, commas are more likely to be decimal marks than the others are to be content.
    return rows, rows > 0 and separator in "\t;"
