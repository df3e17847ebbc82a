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
    """-log mean(1 / p(x|z)) over draws z ~ q(z|x), from log p(x|z) of shape (draws, batch).

    This is a training objective, not a held-out likelihood: never compare models by it. It tends
    to log p(x) only if the conditionals are compatible, and then from above, slowly, and often
    with infinite variance. With one draw it is the reconstruction term of an autoencoder.
    """
    return math.log(log_probs.shape[0]) - ops.logsumexp(-log_probs, axis=0)
