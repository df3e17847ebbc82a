"""The network that gives each field's conditional its parameters."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Shape, Tensor
from cyclekeras.cygen.tables.columns.base import UNKNOWN
from cyclekeras.cygen.tables.conditional import ColumnConditional
from cyclekeras.cygen.tables.schema import Schema

type Visit = Callable[[int, Tensor], Tensor | None]
"""Gets a field's place and logits, and may return new bins for it."""

_HEAD_SCALE = 0.3
"""Slows the heads down, so that the whole network can learn at one high rate."""


class Context(NamedTuple):
    """What a pass may see of rows whose cells are all there. The values are 0 or 1.

    Attributes:
        given: For each cell, whether it is known from the start.
        chained: For each row, whether its other cells become known once they are visited.
        kept: A factor on each entry of each row's code, for dropout.
    """

    given: Tensor
    chained: Tensor
    kept: Tensor = None


class RowNetwork(keras.Layer):
    """Encodes any known cells of a row as a code, and decodes any other field from that code.

    A code is the sum of its cells' embeddings, so a further cell costs one addition. A pass over
    all the fields therefore takes time in line with their number.

    Args:
        width: The size of a code. The hidden layer has half of it.
        shrinkage: The factor on the weights' sum of squares in the loss.
    """

    def __init__(self, schema: Schema, width: int, shrinkage: float, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.schema, self.width, self.shrinkage = schema, width, shrinkage
        self.conditionals = [ColumnConditional(field, dtype="float32") for field in schema.fields]

    def build(self, shape: Shape) -> None:
        fields, width = self.schema.fields, self.width
        for conditional in self.conditionals:
            conditional.build((None, conditional.column.size))
        count, bins, hidden = len(fields), sum(field.size for field in fields), (width + 1) // 2
        normal = keras.initializers.RandomNormal
        shrunk = functools.partial(
            self.add_weight, regularizer=keras.regularizers.L2(self.shrinkage)
        )
        # A few large variables, since the optimizer's graph grows with their number.
        self.embeddings = shrunk((bins, width), normal(stddev=0.1), name="embeddings")
        self.queries = self.add_weight((count, width), normal(stddev=0.3), name="queries")
        self.kernel = shrunk((width, hidden), "he_uniform", name="kernel")
        self.biases = self.add_weight((count, hidden), "zeros", name="biases")
        self.heads = shrunk((bins, hidden), "zeros", name="heads")

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], self.width

    def call(self, bins: Tensor) -> Tensor:
        """The code of each row. An `UNKNOWN` bin adds nothing to it."""
        return sum(map(_embed, self._tables(), self.by_field(bins)))

    def by_field(self, matrix: Tensor) -> list[Tensor]:
        """The columns of a matrix that has one for each field."""
        return ops.unstack(matrix, len(self.conditionals), axis=1)

    def visit(self, bins: Tensor, visit: Visit, context: Context | None = None) -> None:
        """Pass over the fields, and predict each from all the other cells that are known by then.

        Without a `context`, every bin is known that is not `UNKNOWN`.
        """
        tables, seen = self._tables(), self.by_field(bins)
        whole = known = [*map(_embed, tables, seen)]
        if context is not None:
            seen = self.by_field(ops.where(context.given > 0, bins, UNKNOWN))
            later = self.by_field(ops.where(context.given + context.chained > 0, bins, UNKNOWN))
            given = [share[:, None] for share in self.by_field(context.given)]
            known = [share * own for share, own in zip(given, whole, strict=True)]
        heads = self._blurred(_HEAD_SCALE * self.heads)
        queries, biases = ops.unstack(self.queries), ops.unstack(self.biases)
        code = sum(known[1:], known[0])
        for place in self.schema.drawing_order:
            rest = code - known[place]
            hidden = ops.relu(rest + queries[place])
            if context is not None and context.kept is not None:
                hidden *= context.kept
            hidden = ops.relu(ops.matmul(hidden, self.kernel) + biases[place])
            shifts = ops.matmul(hidden, ops.transpose(heads[place]))
            for rule in self.schema.rules:
                if place in (rule.key, rule.result):
                    shifts -= rule.penalty(place, seen, self.schema.fields[rule.result])
            drawn = visit(place, self.conditionals[place].logits(shifts))
            if drawn is not None:
                code, seen[place] = rest + _embed(tables[place], drawn), drawn
            elif context is not None:
                code = rest + ops.maximum(given[place], context.chained) * whole[place]
                seen[place] = later[place]

    def _blurred(self, weights: Tensor) -> list[Tensor]:
        """Each field's rows of a matrix that has one for every bin."""
        ends = np.cumsum([conditional.column.size for conditional in self.conditionals])
        parts = ops.split(weights, ends[:-1].tolist()) if len(ends) > 1 else [weights]
        return [c.blurred(part, axis=0) for c, part in zip(self.conditionals, parts, strict=True)]

    def _tables(self) -> list[Tensor]:
        """Each field's embeddings, after a row of zeros for `UNKNOWN`."""
        return [ops.pad(table, [(1, 0), (0, 0)]) for table in self._blurred(self.embeddings)]


def _embed(table: Tensor, bins: Tensor) -> Tensor:
    return ops.take(table, bins + 1, axis=0)
