"""Compares samples with real rows: columns, pairs of columns, and nearness to training rows."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cyclekeras.cygen.tables.columns.base import Column
from cyclekeras.cygen.tables.model import TableCyGen
from cyclekeras.report.table_pictures import save_pair_matrices, save_share_bars

_GROUPS = 10
_SAMPLES = 10_000
_NEAR_ROWS = 1_000
_NEAR_CELLS = 400_000
_PICTURED_COLUMNS = 24
_PICTURED_PAIRS = 40


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Samples and real rows, with each cell as one of about ten groups of its column's bins."""

    columns: list[Column]
    samples: np.ndarray
    held_out: np.ndarray
    training: np.ndarray
    log_density: float

    @classmethod
    def of(
        cls, model: TableCyGen, held_out: pd.DataFrame, training: pd.DataFrame, seed: int
    ) -> "Comparison":
        """`training` has its rows in random order, and may have none."""
        schema = model.schema
        learnt = {p: column for p, column in enumerate(schema.columns) if not column.is_withheld}

        def grouped(frame: pd.DataFrame) -> np.ndarray:
            values = schema.values(frame)
            return np.array([_groups(c)[c.bins(values[p])] for p, c in learnt.items()], "int16").T

        samples = model.sample(min(_SAMPLES, max(len(training), len(held_out), _NEAR_ROWS)), seed)
        usual = float(model.log_density(held_out).mean())
        columns = list(learnt.values())
        return cls(columns, grouped(samples), grouped(held_out), grouped(training), usual)

    def scores(self) -> dict[str, Any]:
        """Each figure of the samples stands beside that of real rows, which is its ideal."""
        sides = {"samples": self.samples}
        if len(self.training):
            sides["training_rows"] = self.training[: len(self.samples)]
        errors = {side: _errors(rows, self.held_out, 1) for side, rows in sides.items()}
        scores: dict[str, Any] = {
            "rows": len(self.held_out),
            "log_density": self.log_density,
            "shape_error": {side: float(np.mean(found)) for side, found in errors.items()},
        }
        if len(self.columns) > 1:
            scores["pair_error"] = {
                side: float(np.mean(_errors(rows, self.held_out, 2)))
                for side, rows in sides.items()
            }
        if len(self.training):
            scores |= self._nearness()
        names = (column.name for column in self.columns)
        return scores | {"column_errors": dict(zip(names, errors["samples"], strict=True))}

    def save_pictures(self, folder: Path) -> None:
        """They show shares of groups, and no row."""
        sides = {"training rows": self.training, "samples": self.samples}
        panels = {}
        for place, column in enumerate(self.columns[:_PICTURED_COLUMNS]):
            groups = _groups(column)
            names = dict(zip(groups[::-1], [*column.bin_names, "rare", "empty"][::-1], strict=True))
            counts = np.bincount(groups, column.counts)
            shown = np.sort(np.argsort(-counts, kind="stable")[: min(12, np.count_nonzero(counts))])
            shares = {s: [np.mean(x[:, place] == g) for g in shown] for s, x in sides.items()}
            panels[column.name] = [names[group] for group in shown], shares
        save_share_bars(folder / "columns.png", panels)
        if len(self.columns) > 1:
            rows, names_shown = len(self.samples), [c.name for c in self.columns[:_PICTURED_PAIRS]]
            matrices = {s: _dependence(x[:rows, :_PICTURED_PAIRS]) for s, x in sides.items()}
            save_pair_matrices(folder / "pairs.png", names_shown, matrices)

    def _nearness(self) -> dict[str, Any]:
        most = _NEAR_CELLS // len(self.columns)
        samples, size = self.samples[:_NEAR_ROWS], min(len(self.training), len(self.held_out), most)
        lean = _nearest(samples, self.held_out[:size]) - _nearest(samples, self.training[:size])
        sides = {"samples": samples, "held_out_rows": self.held_out[:_NEAR_ROWS]}
        distances = {side: _nearest(rows, self.training[:most]) for side, rows in sides.items()}
        return {
            "closer_to_train": float(np.mean(np.sign(lean) + 1) / 2),
            "distance_to_train": {side: float(d.mean()) for side, d in distances.items()},
            "same_as_train": {side: float(np.mean(d == 0)) for side, d in distances.items()},
        }


def _groups(column: Column) -> np.ndarray:
    """The group of each bin. Numbers go into tenths; each category is a group of its own."""
    if not column.is_ordered or column.other <= _GROUPS:
        return np.arange(column.size)
    counts = np.array(column.counts[: column.other])
    tenths = (_GROUPS * (np.cumsum(counts) - counts / 2) / counts.sum()).astype(int)
    return np.r_[np.minimum(tenths, _GROUPS - 1), _GROUPS, _GROUPS + 1]


def _errors(rows: np.ndarray, real: np.ndarray, order: int) -> list[float]:
    """The total variation distance, in percent, of each column or each pair."""
    sizes, errors = np.maximum(rows.max(axis=0), real.max(axis=0)).astype(int) + 1, []
    for places in map(list, itertools.combinations(range(rows.shape[1]), order)):
        first, second = (_shares(x[:, places], sizes[places]) for x in (rows, real))
        errors.append(float(50 * np.abs(first - second).sum()))
    return errors


def _shares(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    cells = np.ravel_multi_index(tuple(rows.T), tuple(sizes))
    return np.bincount(cells, minlength=sizes.prod()).reshape(sizes) / len(rows)


def _dependence(rows: np.ndarray) -> np.ndarray:
    """For each pair, the total variation distance from independent columns."""
    sizes, matrix = rows.max(axis=0).astype(int) + 1, np.full((rows.shape[1],) * 2, np.nan)
    for a, b in itertools.combinations(range(rows.shape[1]), 2):
        joint = _shares(rows[:, [a, b]], sizes[[a, b]])
        apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
        matrix[a, b] = matrix[b, a] = np.abs(joint - apart).sum() / 2
    return matrix


def _nearest(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """In how many columns each row differs from the nearest of the others."""
    columns = np.ascontiguousarray(others.T)
    return np.array([(row[:, None] != columns).sum(0, "int16").min() for row in rows])
