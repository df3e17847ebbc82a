"""Starts a classifier from k-means clusters. The cycles seldom undo a bad first split."""

import warnings
from typing import Any

import numpy as np
from keras import ops
from scipy.optimize import linear_sum_assignment

from cyclekeras.cycle_cvae.unpaired import Pairs

_LOGIT = 10.0
_RIDGE = 0.1


def seed_with_clusters(
    model: Any, x: np.ndarray, y: np.ndarray, pairs: Pairs | None, seed: int, rival: bool
) -> None:
    """Fits the head of p(y|x) to clusters of x, named by the pairs or by the labels' frequencies.

    Args:
        rival: Swap the two names that are hardest to tell apart.
    """
    # Slow to import.
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    (classes,) = model.y_given_x.event_shape
    if len(x) < classes:
        return

    def flat(rows: np.ndarray) -> np.ndarray:
        return ops.convert_to_numpy(model._scaled_x(rows)).reshape(len(rows), -1)

    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        threadpool_limits(1),
    ):
        clusters = KMeans(classes, n_init=10, random_state=seed % 2**32).fit(flat(x))
    found, real = (np.bincount(of, minlength=classes) / len(of) for of in (clusters.labels_, y))
    costs = np.square(found[:, None] - real)
    if pairs is not None:
        known = model._scaled_y(pairs[1])
        np.subtract.at(costs, clusters.predict(flat(pairs[0])), ops.convert_to_numpy(known))
    _fit_head(model.y_given_x, model._scaled_x(x), _names(costs, rival)[clusters.labels_])


def _names(costs: np.ndarray, rival: bool) -> np.ndarray:
    """The label of each cluster, at the least total cost or after the cheapest swap."""
    names = linear_sum_assignment(costs)[1]
    if rival:
        extra = costs[:, names] - np.diag(costs[:, names])[:, None]
        swaps = extra + extra.T + np.diag(np.full(len(names), np.inf))
        first, second = np.unravel_index(swaps.argmin(), swaps.shape)
        names[[first, second]] = names[[second, first]]
    return names


def _fit_head(classifier: Any, x: Any, labels: np.ndarray) -> None:
    """By ridge regression on the features of the untrained network."""
    features = x if classifier.network is None else classifier.network(x)
    features = np.c_[ops.convert_to_numpy(features).astype(float), np.ones(len(labels))]
    gram = features.T @ features
    gram += _RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram))
    logits = _LOGIT * np.eye(classifier.event_shape[0])[labels]
    solution = np.linalg.solve(gram, features.T @ logits)
    classifier.head.set_weights([solution[:-1], solution[-1]])
