"""A conditional over classes."""

import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Tensor, register, tfd
from cyclekeras.conditionals.base import Conditional


@register
class Categorical(Conditional):
    """One class along the last axis, from logits.

    Values are one-hot, so that they can feed the next network. The mean is the probabilities.
    """

    def distribution(self, parameters: Tensor) -> Distribution:
        classes = tfd.OneHotCategorical(logits=parameters, dtype=np.float32)
        extra_axes = ops.ndim(parameters) - 2
        return tfd.Independent(classes, extra_axes) if extra_axes else classes
