"""The conditional of one column."""

from typing import Any, override

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Shape, Tensor, register, tfd
from cyclekeras.conditionals.base import Conditional
from cyclekeras.cygen.tables.columns.base import Column
from cyclekeras.cygen.tables.columns.numbers import NumberColumn

_UNSEEN_ROWS = 0.1
"""The rows that a bin is taken to have beyond those that were counted."""
_NEVER = -1e9
_OWN_WEIGHT = 0.35
_BLUR_WIDTHS = (0.025, 0.12)
"""As shares of a column's bins."""


@register
class ColumnConditional(Conditional):
    """A distribution over the bins of a column of any type.

        p(bin | given) = softmax(log(the column's counts) + blur(network(given)))[bin]

    So it starts at the column's own shares. For numbers and dates, the blur ties neighbouring bins.
    Values are bins: `column.bins(column.values(cells))` gives those of cells, and
    `column.cells(column.draw(bins, noise))` leads back.

    Args:
        column: From `infer_column`.
        network: Any Keras layer or model. None passes the input on.
        units: `column.size` adds a dense head. Without it, the network gives a number for each bin.

    Example:
        >>> column = ck.tables.infer_column("tree", ["oak"] * 15 + ["elm"] * 5)
        >>> layer = ck.tables.ColumnConditional(column)
        >>> elm = column.bins(column.values(["elm"]))
        >>> round(float(np.exp(layer.log_prob(elm, given=ops.zeros((1, column.size)))[0])), 2)
        0.25
    """

    lacks = ("mean", "centre")

    def __init__(
        self,
        column: Column,
        network: keras.Layer | None = None,
        units: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, units, **kwargs)
        self.column = column

    @override
    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        if self.event_shape != (self.column.size,):
            raise ValueError(
                f"{self.column.name} has {self.column.size} bins, but the network gives "
                f"{self.event_shape}. Pass `units=column.size` to add a head."
            )
        self.event_shape = ()

    @override
    def distribution(self, parameters: Tensor) -> Distribution:
        logits = self.logits(self.blurred(parameters, axis=1))
        return tfd.Categorical(logits)

    @override
    def compute_output_spec(self, inputs: Tensor, result: str = "sample", **_: Any) -> Tensor:
        dtype = "float32" if result == "log_prob" else "int32"
        return keras.KerasTensor(keras.tree.flatten(inputs)[0].shape[:1], dtype)

    def blurred(self, weights: Tensor, axis: int) -> Tensor:
        """A matrix whose `axis` has an entry for each bin, with neighbouring bins mixed."""
        if not self.column.is_ordered:
            return weights
        blur = _blur(self.column.size)
        return ops.matmul(weights, blur.T) if axis else ops.matmul(blur, weights)

    def logits(self, shifts: Tensor) -> Tensor:
        """The logits of all the bins, from blurred parameters."""
        return shifts + np.log(np.array(self.column.counts, "float32") + np.float32(_UNSEEN_ROWS))

    def guess(self, logits: Tensor) -> Tensor:
        """The likeliest filled bin or, for numbers, the mean. `Column.guessed` reads it."""
        chances = self.chances(logits, 1.0)
        if isinstance(self.column, NumberColumn):
            return ops.sum(chances * self.column.bin_places.astype("float32"), axis=1)
        return ops.cast(ops.argmax(chances, axis=1), "float32")

    def chances(self, logits: Tensor, fill: Tensor) -> Tensor:
        """Of the bins that may be drawn. Where `fill` is 1, the empty one may not."""
        empty = np.arange(self.column.size) == self.column.empty
        if self.column.is_withheld:
            return ops.softmax(logits + self._barred())
        return ops.softmax(logits + (self._barred() + fill * (_NEVER * empty).astype("float32")))

    def _barred(self) -> np.ndarray:
        barred = np.equal(self.column.counts, 0)
        barred[self.column.other] = True
        return (_NEVER * barred).astype("float32")


def _blur(size: int) -> np.ndarray:
    """The last two bins are no numbers, and so have no neighbours."""
    places = np.linspace(0, 1, size - 2)
    mixed = _OWN_WEIGHT * np.eye(size - 2)
    for width in _BLUR_WIDTHS:
        kernel = np.exp(-(((places[:, None] - places) / width) ** 2) / 2)
        mixed += kernel / np.linalg.norm(kernel, axis=1, keepdims=True) / 2
    blur = np.eye(size, dtype="float32")
    blur[:-2, :-2] = mixed
    return blur
