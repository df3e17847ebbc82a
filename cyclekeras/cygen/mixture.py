"""A small summary of where the data lies in the latent space."""

import functools
import math
import warnings
import zlib
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import (
    Configurable,
    Seed,
    Shape,
    Tensor,
    exact_matmul,
    register,
    split_seed,
    tfd,
)
from cyclekeras.backend.noise import draw, normal_like

FEWEST_ROWS = 5
"""A component that stands for fewer distinct rows would give them away, and is dropped."""

MIXTURE_ROWS = 30_000
ROWS_PER_COMPONENT = 25
_UNUSED_LOGIT = -1e9
_LOG_TWO_PI = math.log(2 * math.pi)


@register
class LatentMixture(Configurable, keras.Layer):
    """A Gaussian mixture for each class, fitted after training. Until then, a standard normal.

    It is the marginal of z in `log_density`. As the start of chains that do not cross the gaps
    between modes, it gives each mode its share.

    Args:
        size: The size of z.
        components: The most components a class; few rows get fewer.

    Example:
        >>> mixture = ck.layers.LatentMixture(size=1, components=1)
        >>> z = np.random.default_rng(0).normal(5.0, 0.1, (100, 1))
        >>> mixture.fit(z, labels=np.zeros(100), row_ids=np.arange(100), counts=np.array([100]))
        >>> round(float(mixture.sample(np.zeros(1, "int32"), ck.backend.as_seed(0))[0, 0]))
        5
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
        self._checksums: tuple[int, ...] = ()  # Of these weights, and of the encoder's behind them.
        self.build((None,))

    def build(self, shape: Shape) -> None:
        """The weights are there already. Keras notes the shape, for `summary`."""

    def compute_output_shape(self, shape: Shape) -> Shape:
        return None, self.size

    def tie_to(self, encoder: keras.Layer) -> None:
        """Note that the mixture describes the codes of the encoder as that now is."""
        self._checksums = _checksum(self), _checksum(encoder)

    @property
    def is_tied(self) -> bool:
        """Not so for weights that came from `set_weights`, or from a file of format 0 or 1."""
        return bool(self._checksums) and self._checksums[0] == _checksum(self)

    def describes(self, encoder: keras.Layer) -> bool:
        """Whether it has been fitted, and the encoder is not known to have changed since."""
        return self.fitted and (not self.is_tied or self._checksums[1] == _checksum(encoder))

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        store["checksums"] = np.array(self._checksums, "int64")

    def load_own_variables(self, store: Any) -> None:
        values = {name: store[name] for name in store.keys()}  # noqa: SIM118 - it is no dict
        self._checksums = tuple(map(int, values.pop("checksums", ())))
        super().load_own_variables(values)

    @property
    def fitted(self) -> bool:
        return bool(ops.convert_to_numpy(self.means).any())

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

    def log_prob(self, z: Tensor, labels: Tensor) -> Tensor:
        """log p(z | class) of shape (draws, batch), for z of shape (draws, batch, size)."""
        draws = z.shape[0]
        unused = ops.cast(self.logits <= _UNUSED_LOGIT, "float32")[..., None, None]
        factors = self.factors + unused * ops.eye(self.size)
        inverses = ops.solve_triangular(factors, ops.zeros_like(factors) + ops.eye(self.size), True)
        diagonals = ops.sum(factors * ops.eye(self.size), axis=-1)
        heights = ops.log_softmax(self.logits) - ops.sum(ops.log(diagonals), axis=-1)
        # A lone class serves the whole batch, without a copy of its matrices for each row.
        labels = labels if self.classes > 1 else ops.zeros((1,), "int32")
        heights, means, inverses = (
            ops.take(values, labels, axis=0) for values in (heights, self.means, inverses)
        )
        z = ops.reshape(ops.transpose(z, (1, 0, 2)), (ops.shape(labels)[0], 1, -1, self.size))
        noise = exact_matmul(z - means[:, :, None], ops.swapaxes(inverses, -1, -2))
        terms = heights[..., None] - 0.5 * ops.sum(ops.square(noise) + _LOG_TWO_PI, axis=-1)
        return ops.transpose(ops.reshape(ops.logsumexp(terms, axis=1), (-1, draws)))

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


def rows_to_fit(labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Some rows of each class, by their weights. Few rows are repeated, to be encoded afresh."""
    random, classes = np.random.default_rng(0), np.unique(labels)
    quota, chosen = max(MIXTURE_ROWS // len(classes), 100), []
    for label in classes:
        rows = random.permutation(np.flatnonzero(labels == label))
        rows = np.tile(rows, np.clip(quota // len(rows), 1, 10))
        if weights is not None:
            rows = random.choice(rows, len(rows), p=weights[rows] / weights[rows].sum())
        chosen.append(rows[:quota])
    return np.concatenate(chosen)


def _checksum(layer: keras.Layer) -> int:
    return functools.reduce(lambda crc, w: zlib.crc32(w.tobytes(), crc), layer.get_weights(), 0)
