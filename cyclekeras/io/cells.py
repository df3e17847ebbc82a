"""What a table's cell may hold, as patterns that both Python and Arrow understand."""

import datetime
import json
import re
from typing import Any, NamedTuple

from cyclekeras.io.text import composed


def _spelling(decimal: str, grouping: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping}' {'\u00a0\u202f'}]\d{{3}})+|\d+)"
    return rf"[+\-−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
NUMBER = "|".join(SPELLINGS.values())
MISSING = r"(?i:|[+-]?(?:nan|inf|infinity)|na|n/a|#n/a|null|none)"
DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.+\-Z]*)?"
_KINDS = re.compile(
    rf"(?P<missing>{MISSING})|(?P<number>(?:{NUMBER})\s*(?:%|/\s*\d+)?)|(?P<date>{DATE})"
    r"|(?P<word>(?s:.*[^\W\d_].*))"
)


class Row(NamedTuple):
    """The stripped cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Up to the last cell that is filled."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)


class TidiedCell(str):
    """A cell that reading has changed. Places in a text count the characters of `as_written`."""

    as_written: str


def tidied(written: str) -> str:
    """A cell without the space around it, and with its accents composed."""
    if (plain := composed(written).strip()) == written:
        return written
    cell = TidiedCell(plain)
    cell.as_written = written
    return cell


def kind_of(cell: str) -> str:
    """One of missing, number, date, word and symbol."""
    return str(match.lastgroup) if (match := _KINDS.fullmatch(cell)) else "symbol"


def as_cell(value: Any) -> str:
    """A typed value, as it would stand in a CSV file."""
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, float | datetime.datetime):
        return str(value).removesuffix(".0").removesuffix(" 00:00:00")
    return "" if value is None else tidied(str(value))
