"""Keeps users' text from turning into a formula in a table that we write."""

import re

_FORMULA = re.compile(r"(?![+-][\d.,]+(?:[eE][+-]?\d+)?\Z)\s*[=+\-@]|[\t\r]")


def for_spreadsheet(text: str) -> str:
    """Keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text.lstrip("'")) else text


def from_spreadsheet(cell: str) -> str:
    """Undoes `for_spreadsheet`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell.lstrip("'")) else cell
