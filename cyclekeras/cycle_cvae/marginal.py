"""The term that makes y, as predicted from real x, distributed as real y.

The cycles alone are content with any y' that they can undo: two classes may share a label, or
a continuous y' may be any rotation of the real one.
"""

import math

from keras import ops

from cyclekeras.backend import Distribution, Tensor, exact_matmul, tfd

_EPSILON = 1e-8


def is_discrete(distribution: Distribution) -> bool:
    """Whether its values carry no gradient."""
    return distribution.reparameterization_type != tfd.FULLY_REPARAMETERIZED


def marginal_gap(predicted: Distribution, y: Tensor) -> Tensor:
    """How far p(y|x) over a batch of x is from an unrelated batch of real y. A scalar.

        continuous y:  2 E|y' - y| - E|y' - y''| - E|y - y*|
        discrete y:    KL(frequencies of y || mean of p(y|x))

    The first is the energy distance, where y' and y'' are predicted means, and y and y* real rows.
    The second does not reward confidence, which would freeze a wrong early grouping.

    Proposition 2 of Guo et al. (2021, arXiv:2012.07412) assumes that the two distributions are
    equal (section 10.4 of the supplement). The paper's experiments have no term for it.

    Example:
        Real labels are all of one class, and the model gives that class 1/2, so the gap is log 2:

        >>> predicted = ck.layers.Categorical()(ops.zeros((3, 2)))
        >>> round(float(ck.objectives.marginal_gap(predicted, ops.array([[1.0, 0.0]]))), 4)
        0.6931
    """
    if not is_discrete(predicted):
        return energy_distance(predicted.mean(), y)
    real, expected = ops.mean(y, axis=0), ops.mean(predicted.mean(), axis=0)
    # The linear part cancels over one-hot classes, and keeps this a divergence for binary y.
    return ops.sum(real * ops.log((real + _EPSILON) / (expected + _EPSILON)) - real + expected)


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
    return 2 * between - _mean_within(first, power) - _mean_within(second, power)


def _distances(first: Tensor, second: Tensor, power: float) -> Tensor:
    norms = ops.sum(first**2, axis=1)[:, None] + ops.sum(second**2, axis=1)
    # For near rows the two sides almost cancel, and what is left would be mostly rounding.
    squares = ops.maximum(norms - 2 * exact_matmul(first, ops.transpose(second)), 1e-6)
    return ops.exp(power / 2 * ops.log(squares))


def _mean_within(rows: Tensor, power: float) -> Tensor:
    """The mean distance between different rows."""
    count = ops.cast(ops.shape(rows)[0], "float32")
    index = ops.arange(ops.shape(rows)[0])
    distances = ops.where(index[:, None] == index, 0.0, _distances(rows, rows, power))
    return ops.sum(distances) / ops.maximum(count * (count - 1), 1.0)
