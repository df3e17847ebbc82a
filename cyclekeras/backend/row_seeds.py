"""A seed for each row, of shape (rows, 2), so that a row's noise does not depend on its batch.

TensorFlow's random ops take one seed for a whole tensor. So a row's noise is a hash of its seed
and a counter, which also gives the same numbers on JAX.
"""

import math

import numpy as np
from keras import ops

from cyclekeras.backend.types import Seed, Tensor

_GOLDEN = np.uint32(0x9E3779B9)
_FRACTION_BITS = 23


def row_seeds(seeds: Tensor, rows: Tensor) -> Seed:
    """The seeds of `rows`, from their values and one integer, or an integer for each.

    Under one integer, equal rows get successive seeds, so that they do not draw alike.
    """
    values = ops.reshape(ops.cast(rows, "float32"), (-1, math.prod(rows.shape[1:])))
    columns = _counter(values.shape[1])
    digests = ops.sum(_mix(ops.view(values, "uint32") + columns), axis=1)
    seeds = ops.cast(ops.reshape(seeds, (-1,)), "uint32")
    repeats = ops.where(ops.size(seeds) == 1, _earlier_equals(digests), 0)
    return ops.stack(_step(_mix(seeds) + digests, seeds + _mix(ops.cast(repeats, "uint32"))), -1)


def split_rows(seed: Seed, count: int) -> list[Seed]:
    """Derive `count` independent seeds for each row."""
    seeds = ops.cast(ops.stack(_streams(seed, count), -1), ops.dtype(seed))
    return ops.unstack(seeds, count, axis=1)


def uniform_rows(seed: Seed, shape: tuple[int, ...]) -> Tensor:
    """Float32 noise of shape (rows, *shape), strictly between 0 and 1."""
    bits = ops.right_shift(_streams(seed, math.prod(shape))[1], np.uint32(32 - _FRACTION_BITS))
    return ops.reshape((ops.cast(bits, "float32") + 0.5) / 2**_FRACTION_BITS, (-1, *shape))


def _streams(seed: Seed, count: int) -> tuple[Tensor, Tensor]:
    seed = ops.cast(seed, "uint32")
    return _step(seed[:, :1] + _counter(count), seed[:, 1:])


def _counter(count: int) -> Tensor:
    return ops.cast(ops.arange(1, count + 1), "uint32") * _GOLDEN


def _step(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """A one-to-one scrambling of 64 bits."""
    first = _mix(first)
    second = _mix(second + first)
    return first + second, second


def _mix(bits: Tensor) -> Tensor:
    """The finaliser of MurmurHash3: each bit of the input flips about half of the output's."""
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        bits = (bits ^ ops.right_shift(bits, np.uint32(shift))) * np.uint32(factor)
    return bits ^ ops.right_shift(bits, np.uint32(16))


def _earlier_equals(digests: Tensor) -> Tensor:
    keys = ops.cast(digests, "int32")
    order = ops.argsort(keys)
    ranked = ops.take(keys, order)
    firsts = ops.cast(ops.searchsorted(ranked, keys), "int32")
    return ops.cast(ops.argsort(order), "int32") - firsts
