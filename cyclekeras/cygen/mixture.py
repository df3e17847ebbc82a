"""A small summary of where the data lies in the latent space."""

import warnings
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Configurable, Seed, Tensor, register, split_seed, tfd
from cyclekeras.backend.noise import draw, normal_like

FEWEST_ROWS = 5
"""A component that stands for fewer distinct rows would give them away, and is dropped."""

MIXTURE_ROWS = 30_000
ROWS_PER_COMPONENT = 25
_UNUSED_LOGIT = -1e9


@register
class LatentMixture(Configurable, keras.Layer):
    """A Gaussian mixture for each class, fitted after training. Until then, a standard normal.

    Chains do not cross the gaps between modes, so each mode keeps the share that it starts with.

    Args:
        size: The size of z.
        components: The most components a class; few rows get fewer.
    """

    def __init__(self, size: int, components: int, classes: int = 1, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.size = size
        self.components = components
        self.classes = classes
        shape = (classes, components)
        self.class_logits = self.add_weight((classes,), "zeros", trainable=False)
        self.logits = self.add_weight(shape, "zeros", trainable=False)
        self.means = self.add_weight((*shape, size), "zeros", trainable=False)
        self.factors = self.add_weight((*shape, size, size), "zeros", trainable=False)
        self.factors.assign(np.broadcast_to(np.eye(size, dtype="float32"), self.factors.shape))
        self.built = True

    @property
    def fitted(self) -> bool:
        return bool(ops.any(self.means != 0))

    def sample_labels(self, count: Tensor, seed: Seed) -> Tensor:
        """Classes in the shares that they have in the data."""
        return tfd.Categorical(ops.convert_to_tensor(self.class_logits)).sample(count, seed=seed)

    def sample(self, labels: Tensor, seed: Seed) -> Tensor:
        """One z for each class index in `labels`."""
        pick_seed, noise_seed = split_seed(seed)
        picks = draw(tfd.Categorical(ops.take(self.logits, labels, axis=0)), pick_seed)
        picks += ops.cast(labels, "int32") * self.components
        means = ops.take(ops.reshape(self.means, (-1, self.size)), picks, axis=0)
        factors = ops.take(ops.reshape(self.factors, (-1, self.size, self.size)), picks, axis=0)
        return means + ops.sum(factors * normal_like(means, noise_seed)[:, None], axis=-1)

    def fit(
        self, z: np.ndarray, labels: np.ndarray, row_ids: np.ndarray, counts: np.ndarray
    ) -> None:
        """Fits by EM. Codes of equal rows share an id; `counts` has the size of each class."""
        logits = np.full(self.logits.shape, _UNUSED_LOGIT, "float32")
        means, factors = np.zeros(self.means.shape), np.zeros(self.factors.shape)
        for label in range(self.classes):
            rows = labels == label
            weights, centres, covariances = self._components(z[rows], row_ids[rows])
            used = label, slice(len(weights))
            logits[used], means[used] = np.log(weights), centres
            factors[used] = np.linalg.cholesky(covariances)
        self.class_logits.assign(np.log(counts))
        self.logits.assign(logits)
        self.means.assign(means)
        self.factors.assign(factors)

    def _components(self, z: np.ndarray, row_ids: np.ndarray) -> tuple[np.ndarray, ...]:
        # Slow to import, and only needed once training ends.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture
        from threadpoolctl import threadpool_limits

        z = np.asarray(z, np.float64)
        distinct = len(np.unique(row_ids))
        count = min(self.components, max(1, distinct // max(ROWS_PER_COMPONENT, 4 * self.size)))
        # Nothing fixes the scale of z, so the floor on the variances is relative.
        floor = 1e-6 * z.var(axis=0).mean() + 1e-12
        mixture = GaussianMixture(count, reg_covar=floor, max_iter=30, random_state=0)
        # On a busy machine, threads that spin while they wait for each other stall the fit.
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore", ConvergenceWarning)
            owners = mixture.fit_predict(z)
        support = np.array([len(np.unique(row_ids[owners == index])) for index in range(count)])
        repeats = np.bincount(owners, minlength=count) / (len(z) / distinct)
        # A value that the data itself repeats, as in a table of categories, is no single row.
        kept = np.maximum(support, repeats) >= min(FEWEST_ROWS, distinct)
        return mixture.weights_[kept], mixture.means_[kept], mixture.covariances_[kept]


def rows_to_fit(labels: np.ndarray) -> np.ndarray:
    """Some rows of each class. Few rows are repeated, to be encoded afresh."""
    random, classes = np.random.default_rng(0), np.unique(labels)
    quota = max(MIXTURE_ROWS // len(classes), 100)
    groups = (random.permutation(np.flatnonzero(labels == label)) for label in classes)
    return np.concatenate(
        [np.tile(rows, np.clip(quota // len(rows), 1, 10))[:quota] for rows in groups]
    )
