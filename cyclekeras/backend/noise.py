"""Noise from a stateless seed: one for the batch, or a seed for each row."""

import math

from keras import ops

from cyclekeras.backend import Distribution, Seed, Tensor, as_seed, tfd
from cyclekeras.backend.row_seeds import row_seeds, uniform_rows


def seeds_for(rows: Tensor, seed: Seed | int | None) -> Seed:
    """A seed for each row: the same that an exported model makes of this integer."""
    low, high = ops.unstack(as_seed(seed))
    return as_seed(row_seeds(low + 1_000_003 * high, rows))


def normal_like(like: Tensor, seed: Seed, draws: tuple[int, ...] | Tensor = ()) -> Tensor:
    """Standard normal noise of shape (*draws, *like.shape). Seeds for rows give a single draw."""
    seed = as_seed(seed)
    if ops.ndim(seed) == 2:
        return math.sqrt(2) * ops.erfinv(2 * uniform_like(like, seed) - 1)
    return tfd.Normal(ops.zeros_like(like), 1.0).sample(draws, seed=seed)


def uniform_like(like: Tensor, seed: Seed) -> Tensor:
    """Noise between 0 and 1 in the shape of `like`."""
    if ops.ndim(seed) == 2:
        return uniform_rows(seed, tuple(like.shape[1:]))
    return tfd.Uniform(ops.zeros_like(like), 1.0).sample(seed=seed)


def draw(distribution: Distribution, seed: Seed) -> Tensor:
    """One sample. With seeds for rows, a row's sample depends on no other row."""
    if ops.ndim(as_seed(seed)) < 2:
        return distribution.sample(seed=seed)
    while isinstance(distribution, tfd.Independent):
        distribution = distribution.distribution
    if hasattr(distribution, "draw_rows"):
        return distribution.draw_rows(seed)
    if isinstance(distribution, tfd.Normal):
        mean = distribution.mean()
        return mean + distribution.stddev() * normal_like(mean, seed)
    if isinstance(distribution, tfd.Bernoulli):
        chances = distribution.probs_parameter()
        return ops.cast(uniform_like(chances, seed) < chances, distribution.dtype)
    if isinstance(distribution, tfd.Categorical):
        logits = distribution.logits_parameter()
        return ops.argmax(logits - ops.log(-ops.log(uniform_like(logits, seed))), axis=-1)
    rows, seed = ops.arange(ops.shape(seed)[0]), as_seed(seed)
    return ops.map(lambda row: distribution[row].sample(seed=seed[row]), rows)
