"""How a column spells its numbers, so that new ones can be written alike."""

import re
from typing import TYPE_CHECKING, NamedTuple

from cyclekeras.io.cells import MISSING, NUMBER

if TYPE_CHECKING:
    import pandas as pd

MARKER = rf"{MISSING}|[?.\-–—]"
"""What may stand for an empty cell among numbers."""

_UNIT = "[$€£¥₹%]"


class Spelling(NamedTuple):
    """As in `-$1,200.50` or `12,5 %`.

    Attributes:
        decimals: The fewest that a cell has.
        missing: What an empty cell holds.
    """

    mark: str = "."
    grouping: str = ""
    decimals: int = 0
    prefix: str = ""
    suffix: str = ""
    missing: str = ""

    def spell(self, number: float) -> str:
        if "e" in (digits := f"{abs(number):,}"):
            return f"{number}".replace(".", self.mark)
        whole, _, fraction = digits.partition(".")
        fraction = fraction.rstrip("0").ljust(self.decimals, "0")
        digits = whole.replace(",", self.grouping) + (fraction and self.mark + fraction)
        return f"{'-' * (number < 0)}{self.prefix}{digits}{self.suffix}"


def bare_numbers(cells: "pd.Series") -> "tuple[pd.Series, Spelling] | None":
    """The cells without their unit and markers, if they are then all numbers or empty."""
    # Infinities are left for the reader of numbers to name.
    marked = cells.str.fullmatch(MARKER) & ~cells.str.contains("inf", case=False)
    first = next(iter(cells[~marked][:1]), "")
    units = re.fullmatch(rf"[+\-−]?({_UNIT}\s?)?.*?(\s?{_UNIT})?", first, re.DOTALL)
    prefix, suffix = units.groups("") if units else ("", "")
    bare = cells.mask(marked, "")
    for unit in filter(None, (prefix, suffix)):
        bare = bare.str.replace(unit, "", n=1)
    if not bare.str.fullmatch(f"{NUMBER}|{MISSING}").all():
        return None
    return bare, Spelling(
        prefix=prefix, suffix=suffix, missing=next(iter(cells[marked].mode()), "")
    )


def with_digits(spelling: Spelling, bare: "pd.Series", mark: str) -> Spelling:
    """With the grouping and the decimals that these cells have under this decimal mark."""
    filled = bare[bare != ""]
    if not len(filled):
        return spelling._replace(mark=mark)
    grouped = filled[filled.str.contains(grouping := rf"[^\d{mark}eE+\-−]")]
    found = re.search(grouping, grouped.iloc[0]) if len(grouped) else None
    decimals = filled.str.replace(rf"^[^{mark}]*[{mark}]?|.*[eE].*", "", regex=True).str.len().min()
    return spelling._replace(mark=mark, grouping=found[0] if found else "", decimals=int(decimals))
