"""Networks between two kinds of picture.

Each output pixel sees only its neighbours and one summary of the whole picture. Such a network can
change colours and textures but cannot move things, so the content survives without any pairs.
"""

import keras
import numpy as np
from keras import layers, ops

from cyclekeras.backend import Tensor, register

type RowShape = tuple[int, ...]
_CLEAR_SKEW = 0.5


@register
class UnitRange(keras.Layer):
    """Clips to [0, 1], except in training, where a pixel outside would have no gradient."""

    def call(self, pixels: Tensor, training: bool | None = None) -> Tensor:
        return pixels if training else ops.clip(pixels, 0.0, 1.0)


def translator(
    source: np.ndarray,
    target: np.ndarray,
    width: int,
    depth: int,
    bounded: bool,
    code_size: int = 0,
) -> keras.Model:
    """From a picture, and with a `code_size` also from z, to a picture. It starts as a grey copy.

    Args:
        source: Some pictures of the one kind, as the network will get them. Likewise `target`.
        bounded: Whether the pixels that it gives are between 0 and 1.
    """
    shape, channels = target.shape[1:], _channels(target.shape[1:])
    inputs = [keras.Input(source.shape[1:]), *([keras.Input((code_size,))] if code_size else [])]
    picture = _with_channels(inputs[0])
    if source.shape[1:3] != shape[:2]:
        picture = layers.Resizing(*shape[:2])(picture)
    features = layers.Conv2D(width, 3, padding="same", activation="relu")(picture)
    summary = inputs[1] if code_size else layers.GlobalAveragePooling2D()(features)
    summary = layers.Dense(4 * width, "silu")(summary)
    for _ in range(depth - 1):
        gain, shift = (layers.Reshape((1, 1, width))(layers.Dense(width)(summary)) for _ in "ab")
        features = layers.ReLU()(layers.Dense(width)(features) * (1 + gain) + shift)
    change = layers.Dense(channels, kernel_initializer="zeros", dtype="float32")(features)
    pixels = change + _grey_copy(source, target)(picture)
    pixels = UnitRange(dtype="float32")(pixels) if bounded else pixels
    output = layers.Reshape(shape, dtype="float32")(pixels)
    return keras.Model(inputs if code_size else inputs[0], output)


def summariser(shape: RowShape, width: int) -> keras.Model:
    """Features of a picture's look, pooled so that they cannot say where anything is."""
    picture = keras.Input(shape)
    features = layers.Conv2D(width, 2, 2, "same", activation="relu")(_with_channels(picture))
    pooled = [layers.GlobalAveragePooling2D()(features), layers.GlobalMaxPooling2D()(features)]
    return keras.Model(picture, layers.Dense(4 * width, "silu")(layers.concatenate(pooled)))


def _grey_copy(source: np.ndarray, target: np.ndarray) -> keras.Layer:
    """Gives a pixel's brightness the target's mean and spread.

    Where one side is mostly dark and the other mostly light, it makes the negative.
    """
    given, wanted = (x.mean(axis=-1) if x.ndim == 4 else x for x in (source, target))
    skews = [
        np.mean((x - x.mean(axis=(1, 2), keepdims=True)) ** 3) / (x.std() + 1e-6) ** 3
        for x in (given, wanted)
    ]
    sign = -1 if skews[0] * skews[1] < -(_CLEAR_SKEW**2) else 1
    slope = float(sign * wanted.std() / (given.std() + 1e-6))
    return layers.Dense(
        _channels(target.shape[1:]),
        kernel_initializer=keras.initializers.Constant(slope / _channels(source.shape[1:])),
        bias_initializer=keras.initializers.Constant(float(wanted.mean() - slope * given.mean())),
        dtype="float32",
    )


def _channels(shape: RowShape) -> int:
    return shape[2] if len(shape) == 3 else 1


def _with_channels(picture: Tensor) -> Tensor:
    return layers.Reshape((*picture.shape[1:3], _channels(picture.shape[1:])))(picture)
