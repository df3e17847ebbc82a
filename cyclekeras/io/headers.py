"""The one rule that tells titles, header and data apart."""

import itertools
import operator
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from cyclekeras.io.cells import Row, kind_of
from cyclekeras.io.text import folded

_USUAL_NAME = re.compile(
    r"(label|class|category|kind|type|group|name|target|tag|text|title|id)s?|species|entity|y"
)


class Hints(NamedTuple):
    """What a caller knows of a row's cells: True for a header, False for data, or None.

    Attributes:
        sure: Asked first, and final.
        likely: Asked last, if neither the file nor the user settles it.
        labels: Whether a `.txt` holds a label on each line.
    """

    sure: Callable[[list[str]], bool | None] = lambda cells: None
    likely: Callable[[list[str]], bool | None] = lambda cells: None
    labels: bool = False


def count_titles(rows: list[Row], hints: Hints, header: bool | None) -> int:
    """How many of the first rows stand above the table."""
    width = statistics.mode(row.width for row in rows[:0:-1] or rows)
    length = statistics.mode(len(row.cells) for row in rows[:0:-1] or rows)
    seen = Counter(row.cells[0] for row in rows)

    def is_title(row: Row, following: Row, *rest: Row) -> bool:
        first, kinds = row.cells[0], {*map(kind_of, following.cells)}
        words_follow = "word" in kinds and "number" not in kinds
        if width > 1 or following.width > 1:
            if row.width == 1 and kind_of(first) == "word":
                # Unless it is a row of data with empty cells.
                return len(row.cells) == 1 or words_follow or kind_of(following.cells[0]) != "word"
            narrow = row.width < width or len(row.cells) != len(following.cells) == length
            return narrow and words_follow
        if not words_follow or seen[first] > 1 or (row.width > 1 and length >= row.width):
            return False
        if row.width > 1 or first.startswith("# "):
            return True
        if _main_kind([r.cells[0] for r in rest], False) == "number":
            return not _is_usual(first)
        # A title above labels has to look like one, and a header has to follow it.
        apart = following.line > row.line + 1 and (not rest or rest[0].line == following.line + 1)
        if any(_is_usual(r.cells[0]) or hints.sure(r.cells) for r in (following, *rest[:1])):
            return " " in first or following.line > row.line + 1
        wordy = first.count(" ") > max(r.cells[0].count(" ") for r in (following, *rest)) + 1
        may_be_header = header is not False and seen[following.cells[0]] == 1
        return (apart and wordy) or ((apart or wordy) and may_be_header)

    start = 0
    while rows[start + 1 :] and hints.sure(rows[start].cells) is None and is_title(*rows[start:]):
        start += 1
    return start


def is_header(
    rows: list[Row], body: Iterable[Row], hints: Hints, header: bool | None, is_list: bool
) -> bool | None:
    """Whether the first of these rows holds names, or None if it may as well hold data.

    Args:
        body: All the rows below the first.
        header: The user's answer, which counts only in case of doubt.
        is_list: Whether the file is a plain list, which seldom has a header.
    """
    cells = rows[0].cells[: rows[0].width]
    if (sure := hints.sure(cells)) is not None:
        return sure
    kinds = [*map(kind_of, cells)]
    if len(rows) == 1:
        return (
            (len(cells) > 1 or _is_usual(cells[0]))
            and set(kinds) == {"word"}
            and header is not False
        )
    below = [*itertools.zip_longest(*(row.cells for row in rows[1:]), fillvalue="")]
    columns = list(zip(cells, kinds, below, strict=False))
    texts = [(cell, kind, c) for cell, kind, c in columns if kind not in ("missing", "number")]
    unlike = (
        kind
        for _, kind, column in texts
        if _main_kind(column, len(cells) > 1) in {"number", "date"} - {kind}
    )
    # One cell without a letter may be a mistyped number.
    if (odd := list(itertools.islice(unlike, 2))) and odd != ["symbol"]:
        again = sum(cell in column for cell, _, column in texts)
        return again < len(odd) or again == len(cells) > 1 or bool(header)
    numbers = [(cell, column) for cell, kind, column in columns if kind == "number"]
    whole = [int(cell) for cell, _ in numbers if cell.isdecimal() and len(cell) < 10]
    counts = bool(whole) and whole == [*range(whole[0], whole[0] + len(numbers))]
    if not cells[0] and (
        not numbers or kind_of(below[0][0]) == "word" or (counts and whole[0] < 2)
    ):
        return True
    if numbers:
        decimals = any(re.search("[.,/%]", "".join(column)) for _, column in numbers)
        rising = len(whole) == len(numbers) and whole == sorted(set(whole))
        years = len(set(whole)) == len(numbers) and all(1800 <= year <= 2100 for year in whole)
        named = len(numbers) > 1 and (years or (counts and (whole[0] == 0 or decimals)))
        if named and (_is_usual(cells[0]) or (whole[:3] == [0, 1, 2] and decimals)):
            return header is not False
        if not named and not all(_stands_out(*pair) for pair in numbers):
            return bool(header and rising and (decimals or len(numbers) > 1))
    elif not {"word", "symbol"} & {*kinds}:
        return False
    elif twin := next((row for row in body if any(map(operator.eq, cells, row.cells))), None):
        # All of several cells come again where two files were joined.
        return len(cells) > 1 and twin.cells == rows[0].cells
    elif is_list:
        if not _is_usual(cells[0]) and len(set(below[0])) == len(below[0]):
            return bool(header)
    # A "y" above single letters may be the answer yes.
    elif len(cells) > 3 or (_is_usual(cells[0]) and max(map(len, (cells[0], *below[0]))) > 1):
        return True
    return hints.likely(cells) if header is None else header


def _is_usual(cell: str) -> bool:
    return bool(_USUAL_NAME.fullmatch(folded(cell)))


def _main_kind(column: Sequence[str], numbers_win_ties: bool) -> str:
    kinds = Counter(kind for kind in map(kind_of, column) if kind != "missing")
    return max(
        kinds, key=lambda k: (kinds[k], (k == "number") == numbers_win_ties), default="missing"
    )


def _stands_out(cell: str, column: Sequence[str]) -> bool:
    """Whether a number is further from those below it than thrice their spread."""
    plain = (c.replace(",", ".") for c in (cell, *column))
    first, *values = [float(c) for c in plain if re.fullmatch(r"-?\d+(\.\d+)?", c)] or [0]
    low, high = min(values, default=0), max(values, default=0)
    return len(set(values)) > 4 and not low - 3 * (high - low) <= first <= high + 3 * (high - low)
