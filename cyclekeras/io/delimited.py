"""Text files and CSV or TSV rows, as people save them."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cyclekeras.errors import InputError

_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 200
# Excel's line that names the separator, and the fence of a table copied from Markdown.
_NO_ROW = re.compile(r"sep=.?|```\w*")


class Row(NamedTuple):
    """The stripped cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]


def composed(text: str) -> str:
    """Accents in one form, NFC, whichever the user's system wrote."""
    return unicodedata.normalize("NFC", text)


def folded(name: str) -> str:
    """What is the same in all spellings of a column's name."""
    return composed(name.casefold())


def places_of(
    wanted: Sequence[str], names: Sequence[str], path: str | os.PathLike[str] | None
) -> list[int]:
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
    text = composed(read_text(path))
    separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    if not any(_fit(text, separator)):
        separator = ","
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            cells = [*map(str.strip, cells)]
            if any(cells) and (any(cells[1:]) or not _NO_ROW.fullmatch(cells[0])):
                rows.append(Row(line, cells))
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
