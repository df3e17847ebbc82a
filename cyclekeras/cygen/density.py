"""The density of x that two compatible conditionals define."""

import math
from collections.abc import Callable

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.backend.noise import draw
from cyclekeras.conditionals.protocol import ConditionalFunction, Flow
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs

DRAWS = 16


def log_density(
    decoder: ConditionalFunction,
    encoder: ConditionalFunction,
    log_marginal: Callable[[Tensor], Tensor],
    x: Tensor,
    seed: Seed,
    draws: int = DRAWS,
) -> Tensor:
    """log p(x) for each row, by Bayes's rule.

        p(x) = mean over z ~ q(z|x) of  p(x|z) / q(z|x) * p(z)

    For compatible conditionals every draw gives the same value. For others this is importance
    sampling, whose logarithm errs on the low side. All rows share their noise, so that a row's
    value depends on no other row.

    Args:
        log_marginal: log p(z), from z of shape (draws, batch, size) to (draws, batch).
    """
    rows = ops.shape(x)[0]
    seeds = ops.repeat(ops.stack(split_seed(seed, draws)), rows, axis=0)
    posterior = encoder(ops.tile(x, [draws] + [1] * (ops.ndim(x) - 1)))
    if isinstance(posterior, Flow):
        z, log_q = posterior.forward(posterior.noise(seeds))
    else:
        log_q = posterior.log_prob(z := draw(posterior, seeds))
    z = ops.reshape(z, (draws, -1, z.shape[-1]))
    log_ratios = decoded_log_probs(decoder, x, z) - ops.reshape(log_q, (draws, -1))
    return ops.logsumexp(log_ratios + log_marginal(z), axis=0) - math.log(draws)
