"""Columns of integers and decimals."""

import contextlib
import dataclasses
import functools
from typing import Any, Self, override

import numpy as np
import pandas as pd

from cyclekeras.backend import Tensor, register
from cyclekeras.cygen.tables.columns.base import FEWEST_ROWS, Column, as_cells
from cyclekeras.cygen.tables.columns.binning import find_grid, find_histogram


@register
@dataclasses.dataclass
class NumberColumn(Column):
    """Numbers on a grid of ticks, `tick * step / 10**decimals`, in bins of about equal mass.

    Within a bin, a number that enough rows share is a spike with its own probability, and the other
    rows are spread evenly between round numbers.

    Attributes:
        edges: Of the bins, half a tick beside the grid.
        spikes: A tick and its rows, for each spike.
        spreads: Two edges and the rows between them, for each spread.

    Example:
        >>> column = ck.tables.NumberColumn.of("tip", [0] * 90 + [2.5] * 10)
        >>> column.draw(np.array([0, 1]), np.array([0.3, 0.3])).tolist()
        [0.0, 2.5]
    """

    decimals: int
    step: int
    edges: list[float]
    spikes: list[list[float]]
    spreads: list[list[float]]

    kind = "number"
    is_ordered = True

    @classmethod
    def of(cls, name: str, cells: Any) -> Self:
        """The column that these cells are a sample of. Ten of them must be filled."""
        cells = as_cells(cells)
        return cls(name, str(cells.dtype), [], 0, 1, [], [], [])._fitted(cells)

    @property
    @override
    def description(self) -> str:
        return "integer" if self.decimals <= 0 else f"decimal, in steps of {self.of_ticks(1):g}"

    @property
    @override
    def bin_names(self) -> list[str]:
        return [f"{start:.6g}" for start in self.of_ticks(np.array(self.edges[:-1]) + 0.5)]

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value that is drawn."""
        starts, ends, _ = self._pieces
        return float(self.of_ticks(starts.min() + 0.5)), float(self.of_ticks(ends.max() - 0.5))

    @functools.cached_property
    def bin_places(self) -> np.ndarray:
        """The mean of each bin, as a share of the way from the first edge to the last."""
        starts, ends, rows = self._pieces
        sums = np.bincount(self._bins_of(starts + 0.5), rows * (starts + ends) / 2, self.size)
        shares = (sums / np.maximum(self.counts, 1) - self.edges[0]) / np.ptp(self.edges)
        return np.where(np.arange(self.size) < self.other, shares, 0.0)

    @override
    def values(self, cells: Any) -> np.ndarray:
        cells = as_cells(cells)
        # Through its shortest spelling, float32's 0.1 stays 0.1.
        plain = cells.astype(str) if str(cells.dtype).lower() == "float32" else cells
        plain = plain.astype(object) if plain.dtype == "category" else plain
        values = pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan)
        self._refuse(cells, cells.notna() & ~np.isfinite(values), "finite number")
        return values

    @override
    def cells(self, values: np.ndarray) -> pd.Series:
        plain = pd.Series(values + 0.0, name=self.name)
        with contextlib.suppress(TypeError, ValueError):
            # A given 2.5 or 300 may not fit the column's integers.
            if (typed := self._typed(plain)).dtype.kind not in "iu" or (typed == plain).all():
                return typed
        return plain

    def ticks(self, values: Tensor, xp: Any = np) -> Tensor:
        """The nearest tick of each value."""
        return xp.round(values * 10.0**self.decimals / float(self.step))

    def of_ticks(self, ticks: Tensor) -> Tensor:
        """The value of each tick."""
        return ticks * float(self.step) / 10.0**self.decimals

    def snapped(self, values: Tensor, xp: Any = np) -> Tensor:
        """The nearest value on the grid and in the range."""
        low, high = self.range
        return xp.minimum(xp.maximum(self.of_ticks(self.ticks(values, xp)), low), high)

    def is_spike(self, values: Tensor, xp: Any = np) -> Tensor:
        """Whether each value is one that has its own probability."""
        return self._spike_rows(self.ticks(values, xp), xp) > 0

    @override
    def bins(self, values: Tensor, xp: Any = np) -> Tensor:
        bins = xp.where(xp.isnan(values), self.empty, self._bins_of(self.ticks(values, xp), xp))
        return xp.astype(bins, "int32")

    @override
    def draw(self, bins: Tensor, noise: Tensor, xp: Any = np) -> Tensor:
        starts, ends, rows = self._pieces
        counts, before = np.array(self.counts, float), np.cumsum(rows) - rows
        position = xp.take(np.cumsum(counts) - counts, bins) + noise * xp.take(counts, bins)
        piece = xp.searchsorted(before[1:], position, side="right")
        within = (position - xp.take(before, piece)) / xp.take(rows, piece)
        ticks = xp.take(starts + 0.5, piece) + xp.floor(within * xp.take(ends - starts, piece))
        return xp.where(bins >= self.other, np.nan, self.of_ticks(ticks))

    @override
    def log_share(self, values: Tensor, xp: Any = np) -> Tensor:
        ticks = self.ticks(xp.where(xp.isnan(values), 0.0, values), xp)
        bins = self._bins_of(ticks, xp)
        starts, ends, rows = np.array([[-np.inf, -1e300, 0], *self.spreads]).T
        spread = xp.searchsorted(starts[1:], ticks)
        even = xp.take(rows / (ends - starts), spread)
        even = xp.where(ticks < xp.take(ends, spread), even, 0.0)
        # Half a row more in each bin, with a heavy tail past the range, leaves no value impossible.
        width = xp.take(np.diff(self.edges), bins)
        outside = xp.maximum(xp.maximum(self.edges[0] - ticks, ticks - self.edges[-1]), 0.0)
        tail = 1.0 + xp.minimum(outside / width, 1e100)
        found = self._spike_rows(ticks, xp) + even + 0.5 / width / tail**2
        share = found / xp.take(np.array(self.counts) + 0.5, bins)
        return xp.where(xp.isnan(values), 0.0, xp.log(share))

    @override
    def guessed(self, guesses: Tensor, xp: Any = np) -> Tensor:
        return self.snapped(self.of_ticks(self.edges[0] + guesses * float(np.ptp(self.edges))), xp)

    def _fitted(self, cells: pd.Series) -> Self:
        values = self.values(cells)
        filled = np.sort(values[~np.isnan(values)])
        self.decimals, self.step = find_grid(filled)
        # The outermost rows had no say in the grid, and must not be rounded outward.
        ticks, outer = self.ticks(filled), FEWEST_ROWS - 1
        ticks[:outer] += ((self.of_ticks(ticks) < filled) & (ticks < ticks[outer]))[:outer]
        ticks[-outer:] -= ((self.of_ticks(ticks) > filled) & (ticks > ticks[~outer]))[-outer:]
        self.edges, self.spikes, self.spreads = (part.tolist() for part in find_histogram(ticks))
        starts, _, rows = self._pieces
        counts = np.bincount(self._bins_of(starts + 0.5), rows, len(self.edges) - 1)
        self.counts = [*map(int, counts), 0, len(values) - len(filled)]
        return self

    @functools.cached_property
    def _pieces(self) -> np.ndarray:
        """The starts, ends and rows of the spikes and spreads, bin by bin."""
        spikes = [[tick - 0.5, tick + 0.5, rows] for tick, rows in self.spikes]
        return np.array(sorted(spikes + self.spreads)).T

    def _bins_of(self, ticks: Tensor, xp: Any = np) -> Tensor:
        return xp.searchsorted(np.array(self.edges[1:-1], float), ticks)

    def _spike_rows(self, ticks: Tensor, xp: Any) -> Tensor:
        places, rows = np.array([*self.spikes, [np.inf, 0]]).T
        nearest = xp.searchsorted(places[:-1], ticks)
        return xp.where(xp.take(places, nearest) == ticks, xp.take(rows, nearest), 0.0)
