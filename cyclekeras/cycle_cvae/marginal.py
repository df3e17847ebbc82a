"""The term that makes y, as predicted from real x, distributed as real y.

The cycles alone are content with any y' that they can undo: two classes may share a label, or
a continuous y' may be any rotation of the real one.
"""

import math

from keras import ops

from cyclekeras.backend import Distribution, Tensor, tfd

_TINY = 1e-8


def is_discrete(distribution: Distribution) -> bool:
    """Whether its values carry no gradient."""
    return distribution.reparameterization_type != tfd.FULLY_REPARAMETERIZED


def marginal_gap(predicted: Distribution, y: Tensor) -> Tensor:
    """How far p(y|x) over a batch of x is from an unrelated batch of real y. A scalar.

    Continuous y use the energy distance of the predicted means. Discrete y use the KL divergence
    between the frequencies of each value: unlike a distance between rows, it does not reward
    confidence, which would freeze a wrong early grouping.
    """
    if not is_discrete(predicted):
        return energy_distance(predicted.mean(), y)
    real, expected = ops.mean(y, axis=0), ops.mean(predicted.mean(), axis=0)
    # The linear part cancels over one-hot classes, and makes this a divergence for flags too.
    return ops.sum(real * ops.log((real + _TINY) / (expected + _TINY)) - real + expected)


def energy_distance(first: Tensor, second: Tensor, power: float = 1.0) -> Tensor:
    """An unbiased estimate of 2 E|a - b| - E|a - a'| - E|b - b'| from two samples of rows.

    Its expectation is zero only if the two distributions are equal. One estimate can be negative.
    Distances are raised to `power`, between 0 and 2; a small one attends to fine detail.
    """
    first, second = (ops.reshape(x, (-1, math.prod(x.shape[1:]))) for x in (first, second))
    # Centred, because the distances below lose precision far from the origin.
    centre = ops.stop_gradient(ops.mean(second, axis=0))
    first, second = first - centre, second - centre
    between = ops.mean(_distances(first, second, power))
    return 2 * between - _spread(first, power) - _spread(second, power)


def _distances(first: Tensor, second: Tensor, power: float) -> Tensor:
    lengths = ops.sum(first**2, axis=1)[:, None] + ops.sum(second**2, axis=1)
    squares = ops.maximum(lengths - 2 * ops.matmul(first, ops.transpose(second)), 1e-6)
    return ops.exp(power / 2 * ops.log(squares))


def _spread(rows: Tensor, power: float) -> Tensor:
    """The mean distance between different rows."""
    count = ops.cast(ops.shape(rows)[0], "float32")
    index = ops.arange(ops.shape(rows)[0])
    distances = ops.where(index[:, None] == index, 0.0, _distances(rows, rows, power))
    return ops.sum(distances) / ops.maximum(count * (count - 1), 1.0)
