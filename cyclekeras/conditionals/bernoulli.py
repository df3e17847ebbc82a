"""A conditional over binary values."""

import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Tensor, register, tfd
from cyclekeras.conditionals.base import Conditional


@register
class Bernoulli(Conditional):
    """Independent zeros and ones, from logits. See `Conditional` for `network` and `units`.

        log p(x | given) = sum of x log s + (1 - x) log(1 - s),  s = sigmoid(logits)

    Values between 0 and 1 score their cross-entropy. This is the decoder for digit tiles in
    section 7.2 of the supplement to Guo et al. (2021, arXiv:2012.07412).

    Example:
        Three fair coins:

        >>> log_prob = ck.layers.Bernoulli().log_prob(ops.ones((1, 3)), given=ops.zeros((1, 3)))
        >>> round(float(ops.exp(log_prob[0])), 4)
        0.125
    """

    def distribution(self, parameters: Tensor) -> Distribution:
        values = tfd.Bernoulli(logits=parameters, dtype=np.float32)
        return tfd.Independent(values, ops.ndim(parameters) - 1)
