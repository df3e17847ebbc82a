"""Moves a table between its own units and the unit scale that networks train on."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Configurable, Shape, Tensor, register
from cyclekeras.io.frames import by_name, column_names


@register
class ColumnScaling(Configurable, keras.layers.Layer):
    """Standardises the last axis, and restores samples to the table's columns and units.

    Calling the layer and `invert` work on float32 tensors inside a graph. `standardize` and
    `restore` do the same on NumPy arrays in float64, which columns such as timestamps need.

    Args:
        offset: The mean of each column.
        scale: The standard deviation of each column; 0 marks a constant, restored as it was.
        columns: The names of the columns, if they have any.
        whole: Which columns hold whole numbers only. Restoring rounds them.
        non_negative: Which columns hold no negative number. Restoring clips them at 0.

    Example:
        >>> scaling = ck.layers.ColumnScaling.from_values(np.array([[10.0], [30.0]]))
        >>> scaling.standardize([[40.0]]).tolist(), scaling.restore([[0.52]]).tolist()
        ([[2.0]], [[25.0]])
    """

    def __init__(
        self,
        offset: Sequence[float],
        scale: Sequence[float],
        columns: Sequence[str] | None = None,
        whole: Sequence[bool] | None = None,
        non_negative: Sequence[bool] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.offset = [float(value) for value in offset]
        self.scale = [float(value) for value in scale]
        self.columns = None if columns is None else list(columns)
        self.whole = [False] * len(offset) if whole is None else list(map(bool, whole))
        self.non_negative = (
            [False] * len(offset) if non_negative is None else list(map(bool, non_negative))
        )
        self.build((None, len(offset)))

    def build(self, shape: Shape) -> None:
        """It has no weights. Keras notes the shape, for `summary`."""

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape

    @classmethod
    def from_values(
        cls, values: np.ndarray, columns: Sequence[str] | None = None, **kwargs: Any
    ) -> Self:
        """Measures the columns of a DataFrame, or of an array of shape (..., columns)."""
        columns = columns or column_names(values)
        values = by_name(values, columns)
        rows = np.asarray(values, np.float64).reshape(-1, np.shape(values)[-1])
        constant = np.all(rows == rows[0], axis=0)
        # Squares of very large or very small numbers would leave the range of float64.
        size = np.where(constant, 1.0, np.abs(rows).max(axis=0))
        return cls(
            offset=np.where(constant, rows[0], (rows / size).mean(axis=0) * size).tolist(),
            scale=np.where(constant, 0.0, (rows / size).std(axis=0) * size).tolist(),
            columns=columns,
            whole=np.all(rows == np.round(rows), axis=0).tolist(),
            non_negative=np.all(rows >= 0, axis=0).tolist(),
            **kwargs,
        )

    def call(self, values: Tensor) -> Tensor:
        centred = ops.cast(values, "float32") - np.array(self.offset, "float32")
        return centred / self._divisor().astype("float32")

    def invert(self, scaled: Tensor) -> Tensor:
        """Returns a tensor in the table's units."""
        values = scaled * np.array(self.scale, "float32") + np.array(self.offset, "float32")
        values = ops.where(np.array(self.whole), ops.round(values), values)
        return ops.where(np.array(self.non_negative), ops.relu(values), values)

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """Returns a float32 array on the unit scale, computed in float64."""
        centred = np.asarray(by_name(values, self.columns), np.float64) - np.array(self.offset)
        return (centred / self._divisor()).astype(np.float32)

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        """Returns a float64 array in the table's units."""
        values = np.asarray(scaled, np.float64) * np.array(self.scale) + np.array(self.offset)
        values = np.where(np.array(self.whole), np.round(values), values)
        return np.where(np.array(self.non_negative), np.maximum(values, 0), values)

    def log_volume(self, row_shape: Sequence[int]) -> float:
        """The log of the volume, in the table's units, of a unit cube of standardised rows."""
        return float(np.sum(np.broadcast_to(np.log(self._divisor()), row_shape)))

    def _divisor(self) -> np.ndarray:
        scale = np.array(self.scale)
        return np.where(scale > 0, scale, 1.0)
