"""Columns of categories, and those whose cells are not learnt."""

import dataclasses
from typing import Any, Self, override

import numpy as np
import pandas as pd

from cyclekeras.backend import register
from cyclekeras.cygen.tables.columns.base import FEWEST_ROWS, Column, as_cells
from cyclekeras.io.text import folded

MOST_CATEGORIES = 2_000


@register
@dataclasses.dataclass
class CategoryColumn(Column):
    """A bin for each category that enough rows share. The others are neither kept nor drawn.

    Example:
        >>> ck.tables.CategoryColumn.of("tree", ["oak"] * 6 + ["elm"] * 5 + ["yew"]).labels
        ['oak', 'elm']
    """

    labels: list[Any]

    kind = "category"

    @classmethod
    def of(cls, name: str, cells: Any) -> Self:
        """The column that these cells are a sample of."""
        cells = as_cells(cells)
        found = cells.value_counts()
        common = found[found >= FEWEST_ROWS]
        ranked = sorted(common.items(), key=lambda item: (-item[1], str(item[0])))
        labels = [_plain(label) for label, _ in ranked[:MOST_CATEGORIES]]
        counts = [int(count) for _, count in ranked[:MOST_CATEGORIES]]
        rest = [int(found.sum()) - sum(counts), int(cells.isna().sum())]
        return cls(name, str(cells.dtype), counts + rest, labels)

    @property
    @override
    def description(self) -> str:
        rare = self.counts[self.other] / sum(self.counts)
        is_boolean = {*map(key_of, self.labels)} in ({"true", "false"}, {"yes", "no"})
        text = "boolean" if is_boolean else f"category, {len(self.labels)} kept"
        return text + f"; rare ones, in {rare:.1%} of the rows, are left out" * (rare > 0)

    @property
    @override
    def bin_names(self) -> list[str]:
        return [*map(str, self.labels)]

    @override
    def values(self, cells: Any) -> np.ndarray:
        cells = as_cells(cells)
        # Lists, for one, have no hash.
        codes, distinct = pd.factorize(cells.astype("str") if cells.dtype == object else cells)
        places = {key_of(label): place for place, label in reversed([*enumerate(self.labels)])}
        exact = {str(label): place for place, label in enumerate(self.labels)}
        found = [exact.get(str(cell), places.get(key_of(cell), self.other)) for cell in distinct]
        return np.array([*found, np.nan])[codes]

    @override
    def cells(self, values: np.ndarray) -> pd.Series:
        labels = np.array([*self.labels, None, None], object)
        return self._typed(pd.Series(labels[self.bins(values)], dtype=object))


@register
@dataclasses.dataclass
class WithheldColumn(Column):
    """Identifiers or free text. The model learns only where they are empty; samples count rows.

    Attributes:
        first: Where made-up numbers start, above all the real ones. None for text.

    Example:
        >>> column = ck.tables.WithheldColumn.of("id", [507, 112, 930])
        >>> column.cells(np.zeros(2)).tolist()
        [1000, 1001]
    """

    reason: str
    first: int | None

    kind = "identifier"
    is_withheld = True

    @classmethod
    def of(cls, name: str, cells: Any, reason: str = "identifier") -> Self:
        """The column that these cells are a sample of."""
        cells = as_cells(cells)
        filled, first, dtype = int(cells.count()), None, str(cells.dtype)
        if reason == "empty":
            filled = 0
        elif cells.dtype.kind in "iuf" and cells.abs().max() < 1e18:
            first = 10 ** len(str(int(cells.abs().max())))
            dtype = dtype if dtype.endswith("64") else "int64"
        else:
            dtype = "str"
        return cls(name, dtype, [filled, 0, len(cells) - filled], reason, first)

    @property
    @override
    def description(self) -> str:
        if self.reason == "empty":
            return "empty, or too few rows share anything; samples leave it empty"
        return f"{self.reason}; not learnt, and made up in samples"

    @property
    @override
    def bin_names(self) -> list[str]:
        return ["filled"]

    @override
    def values(self, cells: Any) -> np.ndarray:
        return np.where(as_cells(cells).isna(), np.nan, 0.0)

    @override
    def cells(self, values: np.ndarray) -> pd.Series:
        numbers = pd.Series(np.arange(len(values)) + (self.first or 1), dtype="Int64")
        made_up = numbers if self.first else "synthetic-" + numbers.astype(str)
        return self._typed(made_up.astype(object).mask(np.isnan(values), None))


def key_of(label: Any) -> str:
    """What is the same in all spellings of a category: 2.0 is 2, and TRUE is True."""
    return folded(str(label)).removesuffix(".0")


def _plain(label: Any) -> Any:
    """As a JSON value."""
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)
