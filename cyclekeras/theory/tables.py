"""Are two conditional tables the conditionals of one joint, and of which?

A joint can only live on a complete support: a set of cells that the Gibbs chain never leaves,
where both tables are positive together, and where p(x|z) / q(z|x) = a(x) b(z). Outside it the
tables are unconstrained, which is why asking the ratio to factorise everywhere is too strict.
"""

import dataclasses
import math
from typing import Any

import numpy as np
import numpy.typing as npt

from cyclekeras.errors import InputError
from cyclekeras.theory.gibbs import closed_classes, conditional_distance, stationary_joint
from cyclekeras.theory.precision import RoundedTable, conditional_table
from cyclekeras.theory.ratios import Cell, factorise


@dataclasses.dataclass(frozen=True)
class Support:
    """A joint that lives on some rows and columns. Only that block is stored."""

    rows: np.ndarray
    columns: np.ndarray
    block: np.ndarray
    shape: tuple[int, ...]
    distance_from_x_given_z: float
    distance_from_z_given_x: float

    @property
    def joint(self) -> np.ndarray:
        """The joint as a whole table, with a row per x and a column per z."""
        joint = np.zeros(self.shape)
        joint[np.ix_(self.rows, self.columns)] = self.block
        return joint


@dataclasses.dataclass(frozen=True)
class Witness:
    """Cells, as (row, column) from 0, that rule out a joint, with both tables' entries there."""

    cells: list[Cell]
    x_given_z: list[float]
    z_given_x: list[float]

    @property
    def kind(self) -> str:
        return "support conflict" if len(self.cells) == 1 else "ratio cycle"

    def __str__(self) -> str:
        places = [f"(row {row + 1}, column {column + 1})" for row, column in self.cells]
        entries = list(zip(self.x_given_z, self.z_given_x, strict=True))
        if len(places) == 1:
            ((p, q),) = entries
            return (
                f"At {places[0]}, p(x|z) = {p:.6g} but q(z|x) = {q:.6g}: one table rules out a "
                "cell that the other reaches."
            )

        def product(first: int) -> str:
            ratios = " * ".join(f"{p:.6g}/{q:.6g}" for p, q in entries[first::2])
            value = math.prod(p / q for p, q in entries[first::2])
            return f"{', '.join(places[first::2])} multiply to {ratios} = {value:.6g}"

        return (
            f"The ratios p(x|z)/q(z|x) at {product(0)}, but those at {product(1)}. Both sets "
            "cover the same rows and columns, so any joint would make the products equal."
        )


@dataclasses.dataclass(frozen=True)
class TableVerdict:
    """What `check_tables` found.

    Attributes:
        supports: every minimal complete support. The compatible joints are their mixtures.
        witnesses: for each other part that traps the Gibbs chain, why it holds no joint.
        stationary: the chain's stationary joint on each of those parts.
        tolerances: the rounding allowed in p(x|z) and in q(z|x).
    """

    supports: list[Support]
    witnesses: list[Witness]
    stationary: list[Support]
    tolerances: tuple[float, float]

    @property
    def compatible(self) -> bool:
        return bool(self.supports)

    @property
    def determinate(self) -> bool:
        return len(self.supports) == 1

    @property
    def joints(self) -> list[np.ndarray]:
        return [support.joint for support in self.supports]

    @property
    def witness(self) -> Witness | None:
        return None if self.compatible else self.witnesses[0]


def check_tables(
    x_given_z: npt.ArrayLike | RoundedTable,
    z_given_x: npt.ArrayLike | RoundedTable,
    tolerance: float | None = None,
) -> TableVerdict:
    """Decide whether p(x|z) and q(z|x) share a joint. Both have a row per x, a column per z.

    Args:
        x_given_z: sums to 1 down each column.
        z_given_x: sums to 1 along each row.
        tolerance: how far an entry may be from its true value. By default, half a unit of each
            table's last decimal, counting at least three.
    """
    p, q = (
        conditional_table(x_given_z, "x", tolerance),
        conditional_table(z_given_x, "z", tolerance),
    )
    shape = p.values.shape
    if shape != q.values.shape:
        raise InputError(
            f"the tables have different shapes: p(x|z) is {shape} and q(z|x) is {q.values.shape}. "
            "Both need a row per x and a column per z"
        )

    def witness(places: list[Any]) -> Witness:
        cells = [(int(row), int(column)) for row, column in places]
        return Witness(cells, *([float(t.values[cell]) for cell in cells] for t in (p, q)))

    verdict = TableVerdict([], [], [], (p.tolerance, q.tolerance))
    to_row, to_column = p.surely_positive, q.surely_positive
    for rows, columns in closed_classes(to_row, to_column):
        if not rows.size or not columns.size:
            # An all-zero line is only at fault if the other table leads into it.
            entries = [(row, z) for row in rows for z in np.flatnonzero(to_row[row])]
            entries += [
                (x, column) for column in columns for x in np.flatnonzero(to_column[:, column])
            ]
            verdict.witnesses.extend(witness([cell]) for cell in entries[:1])
            continue
        p_block, q_block = p.block(rows, columns), q.block(rows, columns)
        found = factorise(p_block, q_block)
        if isinstance(found, list):
            verdict.witnesses.append(witness([(rows[i], columns[j]) for i, j in found]))
            joint, into = stationary_joint(p_block.values, q_block.values), verdict.stationary
        else:
            joint, into = stationary_joint(p_block.values, q_block.values, found), verdict.supports
        from_p = conditional_distance(joint, p_block.values, axis=0)
        from_q = conditional_distance(joint, q_block.values, axis=1)
        into.append(Support(rows, columns, joint, shape, from_p, from_q))
    return verdict
