"""What the graph and text layers share."""

from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Configurable, Shape, Tensor

HEADS = 4
MASKED = -3e4
"""A logit that a softmax ignores, and that float16 can hold."""


class Network(Configurable, keras.Layer):
    """A layer whose weights are fixed by its arguments, and made in its constructor.

    Its inputs may then have any batch size, length and number of nodes.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def build(self, shape: Shape) -> None:
        """The weights are there already. Keras notes the call, and `summary` shows a shape."""

    @property
    def output_shape(self) -> Shape:
        """Of its main result, for `summary`."""
        return None, None, self.width

    def linear(self, inputs: int, outputs: int, bias: Any = "zeros") -> "Linear":
        """A dense sublayer."""
        return Linear(inputs, outputs, bias, dtype=self.dtype_policy)

    def norm(self, width: int) -> keras.Layer:
        """A layer normalisation sublayer."""
        layer = keras.layers.LayerNormalization(epsilon=1e-5, dtype=self.dtype_policy)
        layer.build((None, None, width))
        return layer

    def table(self, rows: int, width: int, name: str, scale: float = 0.5) -> keras.Variable:
        """Embeddings, for `look_up`."""
        start = keras.initializers.RandomNormal(stddev=scale) if scale else "zeros"
        return self.add_weight((rows, width), start, autocast=False, name=name)

    def look_up(self, table: keras.Variable, ids: Tensor) -> Tensor:
        """Rows of a table, cast after they are picked rather than before."""
        return self.floats(ops.take(table, ids, axis=0))

    def floats(self, values: Tensor) -> Tensor:
        """Cast to the dtype that this layer computes in."""
        return ops.cast(values, self.compute_dtype)

    def mean_over(self, weights: Tensor, values: Tensor) -> Tensor:
        """For a mask (batch, groups, items), the mean of `values` (batch, items, width) a group."""
        weights = self.floats(weights)
        return ops.matmul(weights / ops.maximum(ops.sum(weights, -1, keepdims=True), 1), values)


class Linear(keras.layers.Dense):
    """A dense layer as one two-dimensional product, which TensorFlow runs and derives fastest."""

    def __init__(self, inputs: int, outputs: int, bias: Any, **kwargs: Any) -> None:
        super().__init__(outputs, bias_initializer=bias, **kwargs)
        self.build((None, inputs))

    def call(self, inputs: Tensor) -> Tensor:
        outputs = super().call(ops.reshape(inputs, (-1, self.kernel.shape[0])))
        return ops.reshape(outputs, (*ops.shape(inputs)[:-1], self.units))


def split_heads(values: Tensor, heads: int) -> Tensor:
    """(batch, items, width) to (batch, heads, items, width / heads)."""
    shape: Shape = (*ops.shape(values)[:2], heads, values.shape[-1] // heads)
    return ops.transpose(ops.reshape(values, shape), (0, 2, 1, 3))


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, scaled: bool = True
) -> Tensor:
    """Attention over inputs split into heads, with the heads joined again."""
    _, heads, _, depth = queries.shape
    scores = ops.matmul(queries, ops.swapaxes(keys, -1, -2))
    scores = (scores * depth**-0.5 if scaled else scores) + bias
    mixed = ops.transpose(ops.matmul(ops.softmax(scores), values), (0, 2, 1, 3))
    return ops.reshape(mixed, (*ops.shape(mixed)[:2], heads * depth))
