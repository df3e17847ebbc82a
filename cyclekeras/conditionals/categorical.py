"""A conditional over classes."""

import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Tensor, register, tfd
from cyclekeras.conditionals.base import Conditional


@register
class Categorical(Conditional):
    """One class along the last axis, from logits. See `Conditional` for `network` and `units`.

        p(class | given) = softmax(logits)[class]

    Values are one-hot, so that they can feed the next network. The mean is the probabilities. This
    is p(y|x) for digit tiles in section 7.2 of the supplement to Guo et al. (2021,
    arXiv:2012.07412).

    Example:
        >>> layer, logits = ck.layers.Categorical(), ops.log(ops.array([[1.0, 3.0]]))
        >>> print(np.round(layer.mean(logits), 2), np.array(layer.mode(logits)))
        [[0.25 0.75]] [[0. 1.]]
    """

    def distribution(self, parameters: Tensor) -> Distribution:
        classes = tfd.OneHotCategorical(logits=parameters, dtype=np.float32)
        extra_axes = ops.ndim(parameters) - 2
        return tfd.Independent(classes, extra_axes) if extra_axes else classes
