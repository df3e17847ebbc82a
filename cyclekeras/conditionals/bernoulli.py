"""A conditional over binary values."""

import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Tensor, register, tfd
from cyclekeras.conditionals.base import Conditional


@register
class Bernoulli(Conditional):
    """Independent zeros and ones, from logits. Values in between score their cross-entropy."""

    def distribution(self, parameters: Tensor) -> Distribution:
        values = tfd.Bernoulli(logits=parameters, dtype=np.float32)
        return tfd.Independent(values, ops.ndim(parameters) - 1)
