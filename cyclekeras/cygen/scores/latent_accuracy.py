"""How much a latent code says about a class."""

import warnings

import numpy as np

HIDDEN_UNITS = 100
_UPDATES = 12_000
_MAX_EPOCHS = 200
_BATCH_SIZE = 200


def latent_accuracy(
    train_codes: np.ndarray,
    train_labels: np.ndarray,
    codes: np.ndarray,
    labels: np.ndarray,
    seed: int = 0,
) -> float:
    """The held-out accuracy of a classifier with one hidden layer of 100 units on latent codes.

    It is trained on `train_codes` and scored on `codes`. This is the downstream classification of
    Liu et al. (2021, arXiv:2106.15962), where a low value hints at posterior collapse.

    Example:
        >>> codes, labels = [[-2.0], [-1.0], [1.0], [2.0]], ["a", "a", "b", "b"]
        >>> ck.metrics.latent_accuracy(codes, labels, [[-3.0], [3.0]], ["a", "b"])
        1.0
    """
    # Slow to import.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    epochs = min(_MAX_EPOCHS, 1 + _UPDATES * _BATCH_SIZE // len(train_codes))
    network = MLPClassifier(
        HIDDEN_UNITS, alpha=0.01, learning_rate_init=2e-3, max_iter=epochs, random_state=seed
    )
    # The products are tiny, and on a busy machine threads would mostly wait for each other.
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        threadpool_limits(1),
    ):
        classifier = make_pipeline(StandardScaler(), network).fit(train_codes, train_labels)
    return float(classifier.score(codes, labels))
