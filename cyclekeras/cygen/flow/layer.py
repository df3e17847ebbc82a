"""A conditional whose density is as flexible as a normalising flow."""

import math
from operator import add, mul, sub
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Tensor, register
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.gaussian import MIN_SCALE
from cyclekeras.cygen.flow.batched_matrices import storage_for
from cyclekeras.cygen.flow.distribution import FlowCoefficients, SylvesterDistribution
from cyclekeras.cygen.flow.step import SylvesterStep

LARGEST_GAIN = 0.99


@register
class SylvesterFlow(Conditional):
    """An amortised Householder Sylvester flow (van den Berg et al. 2018).

    A Gaussian draw passes through steps z + Q R1 tanh(R2 Q' z + b), with triangular R1 and R2
    and an orthogonal Q. A dense head computes the Gaussian and every step from the features of
    one example, so no example affects another. `layer(x)` is a `SylvesterDistribution`.

    Args:
        network: Maps the input to a vector of features.
        units: The size of z.
        steps: How many steps follow the Gaussian.
        reflections: How many Householder reflections make up each Q.

    Example:
        >>> flow = ck.layers.SylvesterFlow(units=2, steps=1)
        >>> x = keras.Input((3,))
        >>> keras.Model(x, flow.centre(x)).output_shape
        (None, 2)
    """

    lacks = ("mean", "mode")

    def __init__(
        self,
        network: keras.Layer | None = None,
        units: int = 2,
        steps: int = 4,
        reflections: int = 2,
        **kwargs: Any,
    ) -> None:
        if min(units, steps, reflections) < 1:
            raise ValueError("A flow needs at least one unit, one step and one reflection.")
        # A mean and a scale; per step, a row shared by R1 and R2, their diagonals, b, the mirrors.
        self.parameters_per_value = 2 + steps * (units + 3 + reflections)
        super().__init__(network, units, **kwargs)
        self.steps = steps
        self.reflections = reflections

    def distribution(self, parameters: Tensor) -> SylvesterDistribution:
        if ops.ndim(parameters) != 2:
            raise ValueError(f"{self.name} needs a network that ends in a vector of features.")
        size = parameters.shape[-1] // self.parameters_per_value
        storage = storage_for(size)
        per_step = [(self.steps, size, width) for width in (size, 1, 1, 1, self.reflections)]
        mean, raw_scale, shared, outer_diagonal, inner_diagonal, bias, normals = storage.cut(
            parameters, [(size, 1), (size, 1), *per_step]
        )
        # The offsets keep a new head away from a zero normal and from the saddle at R1 = R2 = 0.
        axes = np.eye(size, dtype=ops.dtype(parameters))[:, np.arange(self.reflections) % size]
        normals = normals.each(add, *storage.cut(axes.reshape(1, -1), [axes.shape]))
        inner_diagonal = inner_diagonal.each(lambda entry: ops.tanh(entry + 1))
        outer_diagonal = outer_diagonal.each(lambda entry: LARGEST_GAIN * ops.tanh(entry))
        if size > 2:
            # So that a row of a triangle is as long at any size.
            shared = shared.each(lambda entry: entry * math.sqrt(2 / size))

        # The product of the reflections is I - V Y', with their normals in V. Q is never formed.
        lengths = normals.each(ops.square).transposed @ bias.each(ops.ones_like)
        halves = lengths.each(lambda square: square / 2 + 1e-12)
        dual = (normals.transposed @ normals).solve(halves, normals.transposed, lower=True)
        inner, outer = (
            triangle.each(sub, normals @ (dual @ triangle))
            for triangle in (
                shared.triangle(inner_diagonal, lower=True),
                shared.triangle(outer_diagonal, lower=False),
            )
        )
        steps = SylvesterStep(inner, outer, bias, inner_diagonal.each(mul, outer_diagonal))
        scale = ops.softplus(raw_scale.draws()[0]) + MIN_SCALE
        return SylvesterDistribution(FlowCoefficients(mean.draws()[0], scale, steps))
