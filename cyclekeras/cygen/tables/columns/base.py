"""What every type of column has."""

import dataclasses
import json
import shlex
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from cyclekeras.backend import Tensor
from cyclekeras.errors import InputError

FEWEST_ROWS = 5
"""A category or a number is kept in a model only if this many rows share it."""

UNKNOWN = -1
"""The bin of a cell that is yet to be drawn."""


@dataclasses.dataclass
class Column:
    """A column's type. Each cell falls into one bin; the last two are `other` and `empty`.

    A cell's value is a float64: a number, the seconds since 1970, or a category's place. That of an
    empty cell is NaN.

    Attributes:
        dtype: The pandas dtype that samples get.
        counts: The rows in each bin.

    Example:
        >>> column = ck.tables.infer_column("size", ["S", "M", "M", None] * 5)
        >>> column.kind, column.bins(column.values(["S", "XL", None])).tolist()
        ('category', [1, 2, 3])
    """

    name: str
    dtype: str
    counts: list[int]

    kind: ClassVar[str]
    is_ordered: ClassVar[bool] = False
    is_withheld: ClassVar[bool] = False

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.counts)

    @property
    def other(self) -> int:
        """The bin of rare and unknown categories, which is never drawn."""
        return self.size - 2

    @property
    def empty(self) -> int:
        """The bin of empty cells."""
        return self.size - 1

    @property
    def description(self) -> str:
        """The type in a few words."""
        return self.kind

    @property
    def bin_names(self) -> list[str]:
        """What to call each bin but the last two, in a picture."""
        raise NotImplementedError

    def values(self, cells: Any) -> np.ndarray:
        """The value of each cell of a Series or list."""
        raise NotImplementedError

    def cells(self, values: np.ndarray) -> pd.Series:
        """The cells that have these values, in the column's own dtype and format."""
        raise NotImplementedError

    def bins(self, values: Tensor, xp: Any = np) -> Tensor:
        """The bin of each value."""
        return xp.astype(xp.where(xp.isnan(values), float(self.empty), values), "int32")

    def draw(self, bins: Tensor, noise: Tensor, xp: Any = np) -> Tensor:
        """A value within each bin, from noise between 0 and 1."""
        return xp.where(bins >= self.other, np.nan, xp.astype(bins, "float64"))

    def log_share(self, values: Tensor, xp: Any = np) -> Tensor:
        """The log-probability of each value within its bin."""
        # A rare category is one of many that share a bin.
        rare = -np.log(1.0 + self.counts[self.other])
        return rare * xp.astype(values == float(self.other), "float64")

    def guessed(self, guesses: Tensor, xp: Any = np) -> Tensor:
        """The values for the guesses of a `ColumnConditional`."""
        return self.draw(xp.astype(guesses, "int32"), guesses, xp)

    def get_config(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)

    def _typed(self, cells: pd.Series) -> pd.Series:
        """In the column's dtype, or where that has no empty cells in the one like it that has."""
        dtype = self.dtype
        if dtype.startswith(("int", "uint", "bool")) and cells.isna().any():
            dtype = "boolean" if dtype.startswith("bool") else "Int64"
        return cells.astype(dtype).rename(self.name)

    def _refuse(self, cells: pd.Series, bad: Any, what: str) -> None:
        if np.any(bad):
            raise cell_fault(self.name, cells, bad, f"which is no {what}")


def cell_fault(name: str, cells: pd.Series, bad: Any, cause: str) -> InputError:
    """An error about the first bad cell. The index of a text file's frame has its lines."""
    row = int(np.argmax(bad))
    place = f"line {cells.index[row]}" if cells.index.name == "line" else f"row {row + 1}"
    return InputError(f"{place}: column {name!r} holds {str(cells.iloc[row])[:60]!r}, {cause}")


def type_flag(name: str, kind: str) -> str:
    """The flag that gives a column this type."""
    return f"--set types={shlex.quote(json.dumps({name: kind}, ensure_ascii=False))}"


def as_cells(cells: Any) -> pd.Series:
    """A Series in which an empty string is an empty cell."""
    cells = cells if isinstance(cells, pd.Series) else pd.Series(cells)
    return cells if cells.dtype.kind != "O" else cells.mask(cells.eq("").fillna(False))
