"""The functions of NumPy that the columns use, as TensorFlow's ops. They keep float64."""

from typing import Any

import tensorflow as tf

from cyclekeras.backend import Tensor

astype, floor, isnan, log = tf.cast, tf.floor, tf.math.is_nan, tf.math.log
round, stack, take = tf.round, tf.stack, tf.gather


def where(condition: Tensor, first: Any, second: Any) -> Tensor:
    return tf.where(condition, *_alike(first, second))


def minimum(first: Any, second: Any) -> Tensor:
    return tf.minimum(*_alike(first, second))


def maximum(first: Any, second: Any) -> Tensor:
    return tf.maximum(*_alike(first, second))


def searchsorted(ranked: Any, values: Tensor, side: str = "left") -> Tensor:
    if not len(ranked):
        return tf.zeros_like(values, tf.int32)
    return tf.searchsorted(tf.constant(ranked, values.dtype), values, side)


def _alike(*values: Any) -> list[Tensor]:
    """TensorFlow would make a float32 of a Python number."""
    dtype = next(value.dtype for value in values if tf.is_tensor(value))
    return [tf.convert_to_tensor(value, dtype) for value in values]
