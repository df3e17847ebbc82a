"""Does p(x|z) / q(z|x) factorise on a connected block, given how the entries were rounded?

A joint has P(x) q(z|x) = P(z) p(x|z) in every cell. With entries known only within bounds,
each cell bounds log P(x) - log P(z) from both sides. These are difference constraints:
Bellman-Ford either solves them or finds a cycle of cells that no rounding can explain.
"""

import dataclasses
import itertools

import numpy as np

from cyclekeras.theory.precision import RoundedTable

type Cell = tuple[int, int]


@dataclasses.dataclass
class _Nodes:
    """The Bellman-Ford state of the rows, or of the columns, of a block."""

    costs: np.ndarray  # [node, node of the other side]: the most their log masses may differ
    own: np.ndarray  # the conditional of this side, in the same layout
    other: np.ndarray

    def __post_init__(self) -> None:
        self.bound = np.full(len(self.costs), np.inf)
        self.parent = np.full(len(self.costs), -1)
        self.log_mass = np.zeros(len(self.costs))

    def relax(self, source: "_Nodes", changed: np.ndarray) -> np.ndarray:
        """Tighten the bounds from the nodes that just changed; return those that change now."""
        is_all = len(changed) == len(source.bound)
        candidates = (self.costs if is_all else self.costs[:, changed]) + source.bound[changed]
        best = candidates.argmin(axis=1)
        shortest = candidates[np.arange(len(best)), best]
        nodes = np.flatnonzero(shortest < self.bound - 1e-12)
        parents = changed[best[nodes]]
        self.bound[nodes], self.parent[nodes] = shortest[nodes], parents
        # The bounds lean to one edge of the tolerance, so the masses follow the entries instead.
        own = self.own[nodes, parents]
        with np.errstate(divide="ignore"):
            ratio = np.log(own) - np.log(self.other[nodes, parents])
        step = np.where(own > 0, ratio, self.costs[nodes, parents])
        self.log_mass[nodes] = source.log_mass[parents] + step
        return nodes


def factorise(p: RoundedTable, q: RoundedTable) -> np.ndarray | list[Cell]:
    """The marginal P(x) if the ratio factorises, else cells that show why it does not.

    Those are one cell where only one table is zero, or a cycle of cells that moves along
    rows and columns in turn. The Gibbs chain must be able to reach the whole block.
    """
    rows = _Nodes(_costs(p, q), p.values, q.values)
    columns = _Nodes(_costs(q, p).T, q.values.T, p.values.T)
    for costs in (rows.costs, columns.costs.T):
        if costs.min() == -np.inf:
            row, column = np.unravel_index(costs.argmin(), costs.shape)
            return [(int(row), int(column))]

    rows.bound[0], changed = 0.0, np.array([0])
    for sweep in itertools.count(1):
        changed = columns.relax(rows, changed)
        if changed.size:
            changed = rows.relax(columns, changed)
        if not changed.size:
            break
        # Looking only after sweeps 1, 2, 4, ... keeps long chains of cells cheap.
        if sweep.bit_count() == 1 and (cycle := _parent_cycle(rows.parent, columns.parent)):
            zeros = [cell for cell in cycle if p.values[cell] == 0 or q.values[cell] == 0]
            return zeros[:1] or cycle
    mass = np.exp(rows.log_mass - rows.log_mass.max())
    return mass / mass.sum()


def _costs(numerator: RoundedTable, denominator: RoundedTable) -> np.ndarray:
    """The log of the largest ratio that each cell allows."""
    costs, low = numerator.high, denominator.low
    unbounded = low <= 0
    # In place: in a large table, fresh memory costs more than the arithmetic.
    with np.errstate(divide="ignore", invalid="ignore"):
        np.log(costs, out=costs)
        costs -= np.log(low, out=low)
    costs[unbounded] = np.inf
    return costs


def _parent_cycle(column_of_row: np.ndarray, row_of_column: np.ndarray) -> list[Cell]:
    """A cycle among the parent links, if any. Its constraints contradict each other."""
    # Pointer doubling ends on a cycle, or on the sentinel -1, which points to itself.
    ancestor = np.append(np.append(row_of_column, -1)[column_of_row], -1)
    for _ in range(len(ancestor).bit_length()):
        ancestor = ancestor[ancestor]
    start = row = int(ancestor.max())
    cells: list[Cell] = []
    while row >= 0 and not (cells and row == start):
        column = int(column_of_row[row])
        cells.append((row, column))
        row = int(row_of_column[column])
        cells.append((row, column))
    return cells
