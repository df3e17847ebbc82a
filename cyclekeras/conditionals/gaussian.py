"""A conditional over real values."""

import math
from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Distribution, Shape, Tensor, register, tfd
from cyclekeras.conditionals.base import Conditional

MIN_SCALE = 1e-5


@register
class Gaussian(Conditional):
    """Independent normal values. See `Conditional` for `network` and `units`.

        p(value | given) = N(mean(given), diag(scale(given))^2)

    With a fixed scale it is the decoder of Liu et al. (2021, arXiv:2106.15962), and with a
    predicted one the posterior q(z|x) of Guo et al. (2021, arXiv:2012.07412).

    Args:
        scale: None lets the network predict the standard deviations: the last axis of its
            output holds the means, then the deviations before a softplus. A number is the
            deviation of every value.
        learn_scale: Train that one shared deviation, starting from `scale`.

    Example:
        The standard normal log-density at its mean is -log(2 pi) / 2:

        >>> layer, mean = ck.layers.Gaussian(scale=1.0), ops.array([[3.0]])
        >>> round(float(layer.log_prob(mean, given=mean)[0]), 4)
        -0.9189
    """

    def __init__(
        self,
        network: keras.Layer | None = None,
        units: int | None = None,
        scale: float | None = None,
        learn_scale: bool = False,
        **kwargs: Any,
    ) -> None:
        if (scale is None and learn_scale) or (scale is not None and scale <= 0):
            raise ValueError(f"A shared scale must be a positive number, not {scale}.")
        self.parameters_per_value = 2 if scale is None else 1
        super().__init__(network, units, **kwargs)
        self.scale = scale
        self.learn_scale = learn_scale

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        if self.learn_scale and self.scale:
            start = keras.initializers.Constant(math.log(self.scale))
            self.log_scale = self.add_weight((), start, autocast=False, name="log_scale")

    def distribution(self, parameters: Tensor) -> Distribution:
        if self.scale is None:
            mean, raw_scale = ops.split(parameters, 2, axis=-1)
            scale = ops.softplus(raw_scale) + MIN_SCALE
        else:
            mean, scale = parameters, ops.exp(self.log_scale) if self.learn_scale else self.scale
        return tfd.Independent(tfd.Normal(mean, scale), ops.ndim(mean) - 1)
