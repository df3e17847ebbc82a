"""Takes the two sides of a cycle from the user's forms and units to the networks', and back."""

from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.cycle_cvae.unpaired import (
    Pairs,
    as_pair,
    checked_labels,
)
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import checked_rows
from cyclekeras.io.frames import (
    Columns,
    by_name,
)


class Units:
    """The methods of `CycleCVAE` that check, scale and restore its rows."""

    @property
    def _x_columns(self: Any) -> Columns:
        return self.columns or (self.x_scaling and self.x_scaling.columns)

    @property
    def _y_columns(self: Any) -> Columns:
        return self.y_columns or (self.y_scaling and self.y_scaling.columns)

    def _one_form(self: Any, y: Tensor) -> Tensor:
        """What a row's seed is made from: a label draws alike as an integer and as one-hot."""
        return self._scaled_y(y) if self.has_labels else y

    def _scaled_batch(self: Any, data: Any) -> tuple[Tensor, Tensor]:
        x, y = data if isinstance(data, tuple) else as_pair(data)
        if y is None:
            raise InputError('each batch must be a pair (x, y), or a dict with "x" and "y"')
        return self._scaled_x(x), self._scaled_y(y)

    def _scaled_x(self: Any, x: Tensor) -> Tensor:
        x = ops.cast(by_name(x, self._x_columns, ops), "float32")
        return x if self.x_scaling is None else self.x_scaling(x)

    def _scaled_y(self: Any, y: Tensor) -> Tensor:
        *leading, classes = shape = self.y_given_x.event_shape
        y = by_name(y, self._y_columns, ops)
        if self.has_labels and tuple(y.shape[1:]) != shape:
            return ops.one_hot(ops.reshape(ops.cast(y, "int32"), (-1, *leading)), classes)
        y = ops.reshape(ops.cast(y, "float32"), (-1, *shape))
        return y if self.y_scaling is None else self.y_scaling(y)

    @staticmethod
    def _restore(values: Tensor, scaling: ColumnScaling | None) -> Tensor:
        return values if scaling is None else scaling.invert(values)

    @staticmethod
    def _in_units(values: np.ndarray, scaling: ColumnScaling | None) -> np.ndarray:
        return values if scaling is None else scaling.restore(values)

    def _checked_x(self: Any, x: Any) -> np.ndarray:
        return checked_rows(self._features(x), "x", self.decoder.event_shape)

    def _checked_pairs(self: Any, pairs: tuple[Any, Any] | None) -> Pairs | None:
        if pairs is None:
            return None
        if not self.pair_weight:
            raise InputError("the model would ignore the pairs; give it a pair_weight")
        x, y = self._checked_x(pairs[0]), self._checked_y(pairs[1])
        if len(x) != len(y):
            raise InputError(f"the pairs have {len(x)} rows of x but {len(y)} of y")
        return x, y

    def _checked_y(self: Any, y: Any) -> np.ndarray:
        if self.has_labels:
            return checked_labels(y, self.y_given_x.event_shape, self.class_names)
        return checked_rows(by_name(y, self._y_columns), "y", self.y_given_x.event_shape)
