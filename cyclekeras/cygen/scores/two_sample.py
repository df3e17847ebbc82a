"""Do samples look like held-out data?"""

import numpy as np

# In more, a tree prunes so little that one matrix product is faster.
_MAX_TREE_DIMENSIONS = 6
_NEIGHBOURS = 5


def nearest_neighbour_accuracy(samples: np.ndarray, reference: np.ndarray) -> float:
    """The 1-nearest-neighbour two-sample test: can samples be told from held-out data?

        accuracy = share of all points whose nearest other point is from their own set

    0.5 means that the sets cannot be told apart, 1 that they do not overlap, and below 0.5 that the
    samples copy the reference. The sets must be of one size, and distances are Euclidean.

    Example:
        >>> data = np.arange(10.0)[:, None]
        >>> ck.metrics.nearest_neighbour_accuracy(data + 100, data)
        1.0
        >>> ck.metrics.nearest_neighbour_accuracy(data, data)
        0.0
    """
    from sklearn.neighbors import NearestNeighbors  # Slow to import.

    if len(samples) != len(reference) or not len(samples):
        raise ValueError(f"Need two sets of one size, not {len(samples)} and {len(reference)}.")
    points = _flat(np.concatenate([samples, reference]))
    # Among equal rows, the order of the sets must not decide which is nearest.
    points += np.random.default_rng(0).normal(0, 1e-6 * points.std(axis=0).max(), points.shape)
    algorithm = "kd_tree" if points.shape[1] <= _MAX_TREE_DIMENSIONS else "brute"
    search = NearestNeighbors(n_neighbors=1, algorithm=algorithm)
    # Centred, or comparing all pairs would lose the differences of points far from the origin.
    nearest = search.fit(points - points.mean(axis=0)).kneighbors(return_distance=False)[:, 0]
    return float(np.mean((nearest < len(samples)) == (np.arange(len(points)) < len(samples))))


def mode_shares(samples: np.ndarray, reference: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """For each class, the share of samples whose nearest reference point is of that class.

    A share far below the class's frequency in `labels` shows a dropped mode.

    Example:
        >>> ck.metrics.mode_shares([[0], [1], [2], [9]], [[0], [5], [10]], ["a", "b", "c"])
        {'a': 0.75, 'b': 0.0, 'c': 0.25}
    """
    classes, found = np.unique(labels), nearest_labels(samples, reference, labels)
    shares = np.bincount(found, minlength=len(classes)) / len(samples)
    return dict(zip(map(str, classes), shares.tolist(), strict=True))


def nearest_labels(samples: np.ndarray, reference: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each sample, the rank among the classes of its nearest reference point's label."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=1).fit(_flat(reference))
    nearest = search.kneighbors(_flat(samples), return_distance=False)[:, 0]
    return np.unique(labels, return_inverse=True)[1][nearest]


def neighbour_groups(rows: np.ndarray) -> np.ndarray:
    """The modes of rows without labels: groups that no link between near neighbours joins."""
    from scipy.sparse.csgraph import connected_components
    from sklearn.neighbors import kneighbors_graph

    return connected_components(kneighbors_graph(_flat(rows), _NEIGHBOURS), directed=False)[1]


def _flat(rows: np.ndarray) -> np.ndarray:
    return np.array(rows, np.float64).reshape(len(rows), -1)
