"""The Gibbs chain of two conditional tables: its closed classes and stationary distributions."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

_MAX_SWEEPS = 60


def closed_classes(to_row: np.ndarray, to_column: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """The (rows, columns) of each closed communicating class of the chain.

    The masks mark the cells where p(x|z) and q(z|x) are positive. A state with no move at
    all is a class with no rows or no columns.
    """
    row_count, column_count = to_row.shape
    if to_row.all() and to_column.all():
        return [(np.arange(row_count), np.arange(column_count))]
    transitions = sparse.block_array(
        [[None, sparse.csr_array(to_column)], [sparse.csr_array(to_row.T), None]], format="csr"
    )
    _, labels = csgraph.connected_components(transitions, connection="strong")
    origins = np.repeat(labels, np.diff(transitions.indptr))
    closed = np.setdiff1d(labels, origins[origins != labels[transitions.indices]])
    members = ndimage.value_indices(labels)
    classes = sorted((members[label][0] for label in closed), key=lambda nodes: nodes[0])
    return [(nodes[nodes < row_count], nodes[nodes >= row_count] - row_count) for nodes in classes]


def stationary_joint(p: np.ndarray, q: np.ndarray, x_mass: np.ndarray | None = None) -> np.ndarray:
    """The stationary joint, on one closed class, of the random-scan Gibbs chain.

    `x_mass` is a marginal already known to be right up to the tables' rounding.
    """
    p, q = p / p.sum(axis=0), q / q.sum(axis=1, keepdims=True)
    mass = np.full(len(p), 1 / len(p)) if x_mass is None else x_mass
    for _ in range(_MAX_SWEEPS):
        previous, mass = mass, p @ (mass @ q)
        if np.allclose(mass, previous, rtol=1e-13, atol=0):
            break
    else:
        # A slow or periodic chain: solve for it, on whichever side has fewer states.
        if x_mass is None:
            mass = _stationary(p @ q.T) if len(p) <= p.shape[1] else p @ _stationary(q.T @ p)
    p *= mass @ q / 2
    q *= mass[:, None] / 2
    return np.add(p, q, out=p)


def conditional_distance(joint: np.ndarray, table: np.ndarray, axis: int) -> float:
    """The largest total variation between a conditional of `table` and that of the joint."""
    mass = joint.sum(axis, keepdims=True)
    gaps = table * (mass / table.sum(axis, keepdims=True))
    gaps -= joint
    gaps = np.abs(gaps, out=gaps).sum(axis, keepdims=True)
    return float(np.max(gaps[mass > 0] / mass[mass > 0]) / 2)


def _stationary(transitions: np.ndarray) -> np.ndarray:
    count = len(transitions)
    mass = np.linalg.solve(np.eye(count) - transitions + 1, np.ones(count)).clip(min=0)
    return mass / mass.sum()
