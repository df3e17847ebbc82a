"""The Fréchet distance between the features of two sets of images (FID, with Inception)."""

from typing import NamedTuple

import keras
import numpy as np
from keras import layers

from cyclekeras.cygen.networks import conv_encoder
from cyclekeras.errors import InputError

_CLASSIFIER_EXAMPLES = 200_000
_CLASSIFIER_EPOCHS = 15


class Features(NamedTuple):
    """A model from images in [0, 1] to vectors, and the name to report beside each distance."""

    name: str
    network: keras.Model


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The squared 2-Wasserstein distance between Gaussians fitted to two sets of vectors.

        |m1 - m2|^2 + trace(C1 + C2 - 2 (C1 C2)^(1/2))

    The covariances may be singular, as they are with fewer rows than features.

    Example:
        A shift by (3, 4) leaves the covariance alone:

        >>> points = np.random.default_rng(0).normal(size=(100, 2))
        >>> round(ck.metrics.frechet_distance(points, points + [3, 4]), 6)
        25.0
    """
    first, second = (np.asarray(x, np.float64).reshape(len(x), -1) for x in (first, second))
    if min(len(first), len(second)) < 2:
        raise InputError("a Fréchet distance needs at least two rows on each side")
    # The trace of the matrix root is a sum of singular values, also for singular covariances.
    a, b = (np.linalg.qr((x - x.mean(0)) / np.sqrt(len(x) - 1), mode="r") for x in (first, second))
    root_trace = np.linalg.norm(a @ b.T, "nuc")
    shift = np.sum((first.mean(0) - second.mean(0)) ** 2)
    return float(max(shift + np.sum(a**2) + np.sum(b**2) - 2 * root_trace, 0))


def fid(
    samples: np.ndarray, reference: np.ndarray, features: tuple[str, keras.Model] | None = None
) -> dict[str, float | str]:
    """The Fréchet Inception distance: `frechet_distance` between the features of two image sets.

    Liu et al. (2021, arXiv:2106.15962) report it for SVHN. It falls as the sets grow, so compare
    only sets of like size, and only under the same features.

    Args:
        samples: Images of shape (count, height, width, channels), in [0, 1]. Likewise `reference`.
        features: A name and a Keras model. By default InceptionV3, whose weights are downloaded.

    Example:
        With four pixels as the features, a shift of 0.5 gives 4 * 0.5^2:

        >>> images = np.random.default_rng(0).uniform(0, 0.5, (20, 2, 2, 1))
        >>> pixels = keras.Sequential([keras.layers.Flatten()])
        >>> score = ck.metrics.fid(images + 0.5, images, features=("pixels", pixels))
        >>> round(score["distance"], 4), score["features"]
        (1.0, 'pixels')
    """
    name, network = features or inception_features(reference.shape[1:])
    vectors = (network.predict(x, 128, verbose=0) for x in (samples, reference))
    return {"distance": frechet_distance(*vectors), "features": name}


def inception_features(shape: tuple[int, ...], weights: str | None = "imagenet") -> Features:
    """Keras's InceptionV3, which downloads its weights unless `weights` is a file of them.

    Published FIDs use an older Inception graph, whose values are close to these but not equal.
    """
    try:
        network = keras.applications.InceptionV3(include_top=False, weights=weights, pooling="avg")
    except Exception as error:  # Keras raises a bare Exception for a failed download.
        raise InputError(
            f"could not get Inception's weights ({error}); choose other features, such as "
            "--set features=classifier"
        ) from None
    images = keras.Input(shape)
    colour = keras.ops.repeat(images, 3 // shape[-1], axis=-1)
    pixels = layers.Rescaling(2, -1)(layers.Resizing(299, 299)(colour))
    return Features(f"InceptionV3 ({weights or 'untrained'})", keras.Model(images, network(pixels)))


def classifier_features(images: np.ndarray, labels: np.ndarray) -> Features:
    """The last hidden layer of a small convolutional classifier, trained here from seed 0."""
    keras.utils.set_random_seed(0)
    classes, indices = np.unique(labels, return_inverse=True)
    trunk = conv_encoder(images.shape[1:], width=32)
    classifier = keras.Sequential([trunk, layers.Dense(len(classes))])
    classifier.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    epochs = int(np.clip(_CLASSIFIER_EXAMPLES // len(images), 1, _CLASSIFIER_EPOCHS))
    classifier.fit(images, indices, 64, epochs, verbose=0)
    return Features(f"small classifier trained on {len(images)} images", trunk)
