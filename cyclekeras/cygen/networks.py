"""The networks inside the presets of CyGen and its baselines.

An encoder maps a row to a vector of features, a decoder a code to the mean of a row. None uses
batch normalisation, which would make a conditional depend on the rest of its batch.
"""

import math
from collections.abc import Sequence

import keras
from keras import layers, ops

from cyclekeras.backend import Tensor

type RowShape = tuple[int, ...]
FEATURES = 256
MIN_SIDE = 8


def dense_encoder(shape: RowShape, hidden: Sequence[int], activation: str) -> keras.Model:
    stack = [layers.Dense(width, activation) for width in hidden]
    return keras.Sequential([keras.Input(shape), layers.Flatten(), *stack])


def bounded_features(size: int, hidden: Sequence[int], activation: str) -> keras.Model:
    """Dense layers that end in tanh, so that far from the data a chain cannot run away."""
    stack = [layers.Dense(width, activation) for width in hidden[:-1]]
    stack += [layers.Dense(width, "tanh") for width in hidden[-1:]]
    return keras.Sequential([keras.Input((size,)), layers.Flatten(), *stack])


def dense_decoder(
    size: int, shape: RowShape, hidden: Sequence[int], activation: str
) -> keras.Model:
    stack = [layers.Dense(width, activation) for width in hidden]
    output = [layers.Dense(math.prod(shape)), layers.Reshape(shape)]
    return keras.Sequential([keras.Input((size,)), *stack, *output])


def conv_encoder(shape: RowShape, width: int) -> keras.Model:
    """Strided convolutions, for images of any size."""
    stack = [
        layers.Conv2D(filters, 4, 2, "same", activation="relu") for filters in _widths(shape, width)
    ]
    stack += [layers.Conv2D(4 * width, 3, 2, "same", activation="relu"), layers.Flatten()]
    return keras.Sequential([keras.Input(shape), *stack, layers.Dense(FEATURES, "relu")])


def conv_decoder(size: int, shape: RowShape, width: int) -> keras.Model:
    """Mirrors `conv_encoder`, and gives pixels between 0 and 1."""
    *later, first = _widths(shape, width)
    stride = 2 ** (len(later) + 1)
    grid = [math.ceil(side / stride) for side in shape[:2]]
    stack = [
        layers.Dense(FEATURES, "relu"),
        layers.Dense(math.prod(grid) * first, "relu"),
        layers.Reshape((*grid, first)),
        *(layers.Conv2DTranspose(n, 4, 2, "same", activation="relu") for n in reversed(later)),
        layers.Conv2DTranspose(shape[-1], 4, 2, "same"),
        layers.Cropping2D([(0, -side % stride) for side in shape[:2]]),
    ]
    return keras.Sequential([keras.Input((size,)), *stack, _sigmoid()])


def gated_encoder() -> keras.Model:
    """The CyGen paper's encoder for MNIST."""
    features = image = keras.Input((28, 28, 1))
    for filters, stride in [(32, 1), (32, 2), (64, 1), (64, 2), (64, 1)]:
        features = _gated(layers.Conv2D(2 * filters, 5, stride, "same")(features))
    # A 7 by 7 convolution of a 7 by 7 image is a dense layer.
    return keras.Model(image, _gated(layers.Dense(2 * FEATURES)(layers.Flatten()(features))))


def gated_decoder(size: int) -> keras.Model:
    """The CyGen paper's decoder for MNIST."""
    code = keras.Input((size,))
    features = _gated(layers.Reshape((7, 7, 128))(layers.Dense(7 * 7 * 128)(code)))
    for filters, stride in [(64, 1), (32, 2), (32, 1), (32, 2), (32, 1)]:
        # At stride 1, a transposed convolution is a convolution.
        kind = layers.Conv2D if stride == 1 else layers.Conv2DTranspose
        features = _gated(kind(2 * filters, 5, stride, "same")(features))
    return keras.Model(code, _sigmoid()(layers.Dense(1)(features)))


def svhn_encoder() -> keras.Model:
    """The CyGen paper's encoder for SVHN, less its batch normalisation."""
    plan = [(32, 5, 1), (64, 4, 2), (128, 4, 1), (256, 4, 2), (512, 4, 1), (FEATURES, 1, 1)]
    stack = [layers.Conv2D(*sizes, activation="leaky_relu") for sizes in plan]
    return keras.Sequential([keras.Input((32, 32, 3)), *stack, layers.Flatten()])


def svhn_decoder(size: int) -> keras.Model:
    """The CyGen paper's decoder for SVHN, less its batch normalisation."""
    plan = [(256, 4, 1), (128, 4, 2), (64, 4, 1), (32, 4, 2), (32, 5, 1), (32, 1, 1)]
    stack = [layers.Conv2DTranspose(*sizes, activation="leaky_relu") for sizes in plan]
    start = [keras.Input((size,)), layers.Reshape((1, 1, size))]
    return keras.Sequential([*start, *stack, layers.Dense(3), _sigmoid()])


def pair_discriminator(trunk: keras.Model, size: int, width: int) -> keras.Model:
    """Maps [x, z] to a logit, from the features that `trunk` finds in x."""
    x, z = keras.Input(trunk.input_shape[1:]), keras.Input((size,))
    features = layers.Concatenate()([trunk(x), layers.Dense(width, "leaky_relu")(z)])
    for _ in range(2):
        features = layers.Dense(width, "leaky_relu")(features)
    return keras.Model([x, z], layers.Dense(1)(features))


def _widths(shape: RowShape, width: int) -> list[int]:
    halvings = max(1, math.ceil(math.log2(max(shape[:2]) / MIN_SIDE)))
    return [width * min(2**index, 4) for index in range(halvings)]


def _gated(features: Tensor) -> Tensor:
    values, gates = ops.split(features, 2, axis=-1)
    return values * ops.sigmoid(gates)


def _sigmoid() -> keras.Layer:
    # Under mixed precision, 8 bits would be coarser than the decoder's noise near 1.
    return layers.Activation("sigmoid", dtype="float32")
