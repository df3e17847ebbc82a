"""How much a latent code says about a class."""

import warnings

import numpy as np

HIDDEN_UNITS = 100
_UPDATES = 12_000
_MOST_EPOCHS = 200
_BATCH = 200


def latent_accuracy(
    train_codes: np.ndarray,
    train_labels: np.ndarray,
    codes: np.ndarray,
    labels: np.ndarray,
    seed: int = 0,
) -> float:
    """The held-out accuracy of a classifier with one hidden layer of 100 units on the codes."""
    # Slow to import.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    epochs = min(_MOST_EPOCHS, 1 + _UPDATES * _BATCH // len(train_codes))
    network = MLPClassifier(
        HIDDEN_UNITS, alpha=0.01, learning_rate_init=2e-3, max_iter=epochs, random_state=seed
    )
    # The products are tiny, and on a busy machine threads would mostly wait for each other.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)
        classifier = make_pipeline(StandardScaler(), network).fit(train_codes, train_labels)
    return float(classifier.score(codes, labels))
