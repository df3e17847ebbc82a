"""The training objective that fits two conditionals to data without a prior."""

import math

from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.conditionals.protocol import ConditionalFunction


def decoded_log_probs(decoder: ConditionalFunction, x: Tensor, z: Tensor) -> Tensor:
    """log p(x|z) of shape (draws, batch), for z of shape (draws, batch, ...), in one pass."""
    draws = z.shape[0]
    repeated = ops.tile(x, [draws] + [1] * (ops.ndim(x) - 1))
    log_probs = decoder(ops.reshape(z, (-1, *z.shape[2:]))).log_prob(repeated)
    return ops.reshape(log_probs, (draws, -1))


def optimistic_log_likelihood(log_probs: Tensor) -> Tensor:
    """The likelihood term of Liu et al. (2021, arXiv:2106.15962), for each row.

        log p(x) = -log E[1 / p(x|z)]  over  z ~ q(z|x)

    This harmonic mean is a training objective, not a held-out likelihood: never compare models by
    it. It tends to log p(x) only if the conditionals are compatible, and then from above, slowly,
    and often with infinite variance. With one draw it is an autoencoder's reconstruction term.

    Args:
        log_probs: log p(x|z) at draws of z, of shape (draws, batch).

    Example:
        The harmonic mean of 1/2 and 1/6 is 1/4:

        >>> log_probs = ops.log(ops.array([[1 / 2], [1 / 6]]))
        >>> round(float(ops.exp(ck.objectives.optimistic_log_likelihood(log_probs))[0]), 4)
        0.25
    """
    return math.log(log_probs.shape[0]) - ops.logsumexp(-log_probs, axis=0)
