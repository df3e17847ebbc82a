"""Are two conditional tables the conditionals of one joint, and of which?"""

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
    """A joint on one closed class of the Gibbs chain: see `check_tables`.

    Attributes:
        rows: The values of x that it covers, counted from 0. Likewise `columns` for z.
        block: The joint on those rows and columns. Elsewhere it is zero.
        shape: The shape of the whole table.
        distance_from_x_given_z: The largest total variation, over z, between the joint's own
            conditional and p(x|z). Likewise `distance_from_z_given_x` for q(z|x).

    Example:
        >>> support = ck.theory.check_tables(np.eye(2), np.eye(2)).supports[1]
        >>> support.rows.tolist(), support.block.tolist(), support.joint.tolist()
        ([1], [[1.0]], [[0.0, 0.0], [0.0, 1.0]])
    """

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
    """Cells that rule out a joint. `str` explains why, in terms that can be checked by hand.

    A support conflict is one cell where only one table is zero. A ratio cycle moves along rows and
    columns in turn. With r = p(x|z) / q(z|x), any joint would give

        product of r over the even cells = product of r over the odd cells

    Attributes:
        cells: Each is (row, column), counted from 0.
        x_given_z: The entries of p(x|z) there. Likewise `z_given_x` for q(z|x).

    Example:
        >>> witness = ck.theory.check_tables(np.full((2, 2), 0.5), [[0.8, 0.2], [0.5, 0.5]]).witness
        >>> witness.kind, sorted(witness.cells)
        ('ratio cycle', [(0, 0), (0, 1), (1, 0), (1, 1)])
    """

    cells: list[Cell]
    x_given_z: list[float]
    z_given_x: list[float]

    @property
    def kind(self) -> str:
        return "support conflict" if len(self.cells) == 1 else "ratio cycle"

    def __str__(self) -> str:
        positions = [f"(row {row + 1}, column {column + 1})" for row, column in self.cells]
        entries = list(zip(self.x_given_z, self.z_given_x, strict=True))
        if len(positions) == 1:
            ((p, q),) = entries
            return (
                f"At {positions[0]}, p(x|z) = {p:.6g} but q(z|x) = {q:.6g}: one table rules out a "
                "cell that the other reaches."
            )

        def product(first: int) -> str:
            ratios = " * ".join(f"{p:.6g}/{q:.6g}" for p, q in entries[first::2])
            value = math.prod(p / q for p, q in entries[first::2])
            return f"{', '.join(positions[first::2])} multiply to {ratios} = {value:.6g}"

        return (
            f"The ratios p(x|z)/q(z|x) at {product(0)}, but those at {product(1)}. Both sets "
            "cover the same rows and columns, so any joint would make the products equal."
        )


@dataclasses.dataclass(frozen=True)
class TableVerdict:
    """What `check_tables` found.

    The tables are `compatible` if some joint has both, and `determinate` if only one does.

    Attributes:
        supports: every minimal complete support. The compatible joints are their mixtures.
        witnesses: for each other closed class of the Gibbs chain, why it holds no joint.
        stationary: the chain's stationary joint on each of those classes.
        tolerances: the rounding allowed in p(x|z) and in q(z|x).

    Example:
        If x always equals z, any distribution on the diagonal will do:

        >>> verdict = ck.theory.check_tables(np.eye(2), np.eye(2))
        >>> verdict.compatible, verdict.determinate, len(verdict.joints)
        (True, False, 2)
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
    """Decides whether p(x|z) and q(z|x) share a joint. Both have a row per x, a column per z.

    A joint can only live on a complete support: a set of cells that the Gibbs chain never leaves,
    where both tables are positive together, and where

        p(x|z) / q(z|x) = a(x) b(z)

    Outside it the tables are unconstrained, so asking the ratio to factorise everywhere is too
    strict. This is the compatibility criterion of Liu et al. (2021, arXiv:2106.15962) for the
    absolutely continuous case, on finite spaces.

    Args:
        x_given_z: sums to 1 down each column.
        z_given_x: sums to 1 along each row.
        tolerance: how far an entry may be from its true value. By default, half a unit of each
            table's last decimal, counting at least three.

    Example:
        >>> joint = np.array([[0.1, 0.2], [0.3, 0.4]])
        >>> p, q = joint / joint.sum(0), joint / joint.sum(1, keepdims=True)
        >>> ck.theory.check_tables(p, q).joints[0].round(6).tolist()
        [[0.1, 0.2], [0.3, 0.4]]
    """
    p = conditional_table(x_given_z, "x", tolerance)
    q = conditional_table(z_given_x, "z", tolerance)
    shape = p.values.shape
    if shape != q.values.shape:
        raise InputError(
            f"the tables have different shapes: p(x|z) is {shape} and q(z|x) is {q.values.shape}. "
            "Both need a row per x and a column per z"
        )

    def witness(positions: list[Any]) -> Witness:
        cells = [(int(row), int(column)) for row, column in positions]
        return Witness(cells, *([float(t.values[cell]) for cell in cells] for t in (p, q)))

    verdict = TableVerdict([], [], [], (p.tolerance, q.tolerance))
    to_row, to_column = p.low > 0, q.low > 0
    for rows, columns in closed_classes(to_row, to_column):
        if not rows.size or not columns.size:
            # An all-zero row or column is only at fault if the other table leads into it.
            entries = [(x, z) for x in rows for z in np.flatnonzero(to_row[x])]
            entries += [(x, z) for z in columns for x in np.flatnonzero(to_column[:, z])]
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
