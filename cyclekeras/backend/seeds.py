"""Stateless seeds for TFP. On TensorFlow, `keras.random` does not take them."""

import keras
import numpy as np
from keras import ops

from cyclekeras.backend.choice import framework
from cyclekeras.backend.row_seeds import split_rows
from cyclekeras.backend.types import Seed

_DTYPE = "uint32" if keras.backend.backend() == "jax" else "int32"
_LIMIT = 2**31 - 1


def as_seed(seed: Seed | int | keras.random.SeedGenerator | None) -> Seed:
    """Make a stateless seed from an integer, a scalar tensor or a generator. None is fresh."""
    if isinstance(seed, keras.random.SeedGenerator):
        seed = seed.next()
    elif seed is None:
        seed = np.random.default_rng().integers(_LIMIT, size=2)
    elif isinstance(seed, int | np.integer):
        seed = np.array(divmod(int(seed) % _LIMIT**2, _LIMIT)[::-1])
    seed = ops.cast(seed, _DTYPE)
    return ops.stack([seed, ops.zeros_like(seed)]) if ops.ndim(seed) == 0 else seed


def split_seed(seed: Seed, count: int = 2) -> list[Seed]:
    """Derive `count` independent seeds."""
    seed = as_seed(seed)
    if ops.ndim(seed) == 2:
        return split_rows(seed, count)
    return ops.unstack(framework.split(seed, count), count)
