"""Noise from a stateless seed."""

from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed, tfd


def normal_like(like: Tensor, seed: Seed, draws: tuple[int, ...] | Tensor = ()) -> Tensor:
    """Standard normal noise of shape (*draws, *like.shape)."""
    return tfd.Normal(ops.zeros_like(like), 1.0).sample(draws, seed=as_seed(seed))
