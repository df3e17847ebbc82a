"""One matrix per example, in two layouts with the same few operations.

A set of draws of a vector is a matrix too, with a column a draw. Both classes are named tuples
of tensors, so loops can carry them and gradients pass through them.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from cyclekeras.backend import Shape, Tensor, exact_matmul

MAX_ELEMENTWISE_SIZE = 3

type Matrices = Any
"""`Batched` or `Entries`, and the same one throughout a calculation."""


class Batched(NamedTuple):
    """Matrices as a tensor of shape (..., batch, rows, columns), for the backend's routines."""

    values: Tensor

    @classmethod
    def cut(cls, values: Tensor, shapes: Sequence[Shape]) -> list["Batched"]:
        """Cuts each row of `values` into blocks of these shapes, each (..., rows, columns)."""
        blocks = zip(_split(values, shapes, axis=1), shapes, strict=True)
        return [cls(ops.moveaxis(ops.reshape(x, (-1, *shape)), 0, -3)) for x, shape in blocks]

    @classmethod
    def of_draws(cls, draws: Tensor) -> "Batched":
        """From vectors of shape (draws, batch, size)."""
        return cls(ops.transpose(draws, (1, 2, 0)))

    def draws(self) -> Tensor:
        """Undoes `of_draws`."""
        return ops.transpose(self.values, (2, 0, 1))

    def total(self) -> Tensor:
        """The sum of each vector, of shape (draws, batch)."""
        return ops.transpose(ops.sum(self.values, axis=1))

    def each(self, function: Callable[..., Tensor], *others: "Batched") -> "Batched":
        """Applies an elementwise function to these and other matrices of the same size."""
        return Batched(function(self.values, *(other.values for other in others)))

    def scale_rows(self, factors: "Batched") -> "Batched":
        return Batched(self.values * factors.values)

    @property
    def transposed(self) -> "Batched":
        return Batched(ops.swapaxes(self.values, -1, -2))

    def __matmul__(self, other: "Batched") -> "Batched":
        # The inverse seeks a root to within float32, which rounded products never reach.
        return Batched(exact_matmul(self.values, other.values))

    def transposed_times(self, other: "Batched") -> "Batched":
        # Transposing the thin side and the thin result moves less memory.
        return (other.transposed @ self).transposed

    def triangle(self, diagonal: "Batched", lower: bool) -> "Batched":
        """The part below or above the diagonal, with a column vector on the diagonal."""
        size = self.values.shape[-1]
        below, eye = np.tri(size, k=-1, dtype=bool), np.eye(size, dtype=ops.dtype(self.values))
        return Batched(ops.where(below if lower else below.T, self.values, diagonal.values * eye))

    def solve(self, diagonal: "Batched", right: "Batched", lower: bool) -> "Batched":
        """Solves a system with `self.triangle(diagonal, lower)`."""
        triangle = self.triangle(diagonal, lower).values
        return Batched(ops.solve_triangular(triangle, right.values, lower=lower))


class Entries(NamedTuple):
    """Matrices as one tensor of shape (..., draws or 1, batch) for each entry.

    Batched routines spend their time on overhead when each matrix is 2 by 2. Unrolled, all the
    work is elementwise along the batch, and XLA fuses it into a few vectorised loops.
    """

    rows: tuple[tuple[Tensor, ...], ...]

    @classmethod
    def cut(cls, values: Tensor, shapes: Sequence[Shape]) -> list["Entries"]:
        def entries(block: Tensor, shape: Shape) -> "Entries":
            rows = ops.unstack(ops.reshape(block, (*shape, 1, -1)), axis=len(shape) - 2)
            return cls(tuple(tuple(ops.unstack(row, axis=len(shape) - 2)) for row in rows))

        # Transposed once and first, every later slice is contiguous along the batch.
        return list(map(entries, _split(ops.transpose(values), shapes, axis=0), shapes))

    @classmethod
    def of_draws(cls, draws: Tensor) -> "Entries":
        return cls(tuple((entry,) for entry in ops.unstack(draws, axis=-1)))

    def draws(self) -> Tensor:
        return ops.stack([entry for (entry,) in self.rows], axis=-1)

    def total(self) -> Tensor:
        return _sum(entry for (entry,) in self.rows)

    def each(self, function: Callable[..., Tensor], *others: "Entries") -> "Entries":
        lines = zip(self.rows, *(other.rows for other in others), strict=True)
        return Entries(tuple(tuple(map(function, *rows)) for rows in lines))

    def scale_rows(self, factors: "Entries") -> "Entries":
        lines = zip(self.rows, factors.rows, strict=True)
        return Entries(tuple(tuple(entry * factor for entry in row) for row, (factor,) in lines))

    @property
    def transposed(self) -> "Entries":
        return Entries(tuple(zip(*self.rows, strict=True)))

    def __matmul__(self, other: "Entries") -> "Entries":
        columns = other.transposed.rows
        rows = ([_sum(map(operator.mul, row, column)) for column in columns] for row in self.rows)
        return Entries(tuple(map(tuple, rows)))

    def transposed_times(self, other: "Entries") -> "Entries":
        return self.transposed @ other

    def triangle(self, diagonal: "Entries", lower: bool) -> "Entries":
        def entry(i: int, j: int) -> Tensor:
            if i == j:
                return diagonal.rows[i][0]
            return self.rows[i][j] if (i > j) == lower else ops.zeros_like(self.rows[i][j])

        indices = range(len(self.rows))
        return Entries(tuple(tuple(entry(i, j) for j in indices) for i in indices))

    def solve(self, diagonal: "Entries", right: "Entries", lower: bool) -> "Entries":
        solved: dict[int, tuple[Tensor, ...]] = {}
        for i in sorted(range(len(self.rows)), reverse=not lower):
            row = list(right.rows[i])
            for j, known in solved.items():
                row = [rest - self.rows[i][j] * x for rest, x in zip(row, known, strict=True)]
            solved[i] = tuple(rest / diagonal.rows[i][0] for rest in row)
        return Entries(tuple(solved[i] for i in sorted(solved)))


def storage_for(size: int) -> Matrices:
    """The class that is the faster layout for square matrices of this size."""
    return Entries if size <= MAX_ELEMENTWISE_SIZE else Batched


def _split(values: Tensor, shapes: Sequence[Shape], axis: int) -> list[Tensor]:
    ends = list(itertools.accumulate(map(math.prod, shapes[:-1])))
    return ops.split(values, ends, axis) if ends else [values]


def _sum(terms: Iterable[Tensor]) -> Tensor:
    return functools.reduce(operator.add, terms)
