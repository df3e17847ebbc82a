"""Compatibility with a deterministic decoder, x = f(z).

An encoder is compatible with f exactly when, at some point x0, it puts all its mass on codes
that f maps back to x0. Each such point carries a joint of its own, so a pair that agrees at
many points fixes a curve but no distribution along it.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from cyclekeras.errors import InputError
from cyclekeras.theory.precision import conditional_table

Map = Callable[[np.ndarray], npt.ArrayLike]


@dataclasses.dataclass(frozen=True)
class DiracVerdict:
    """For each point examined, its cycle loss E d(x, f(z)) and whether the criterion holds."""

    losses: np.ndarray
    holds: np.ndarray

    @property
    def points(self) -> np.ndarray:
        """The indices of the points that carry a joint."""
        return np.flatnonzero(self.holds)

    @property
    def compatible(self) -> bool:
        return bool(self.holds.any())

    @property
    def determinate(self) -> bool:
        return len(self.points) == 1

    @property
    def cycle_loss(self) -> float:
        """The mean loss. For a deterministic encoder g, the usual mean of d(x, f(g(x)))."""
        return float(self.losses.mean())


def check_dirac_table(decoder: npt.ArrayLike, z_given_x: npt.ArrayLike) -> DiracVerdict:
    """The exact criterion on finite spaces. The loss is the chance of not returning to x.

    Args:
        decoder: for each z, the row index of f(z).
        z_given_x: q(z|x), with a row per x and a column per z.
    """
    q, targets = conditional_table(z_given_x, "z").values, np.asarray(decoder)
    if targets.shape != q.shape[1:] or not np.isin(targets, np.arange(len(q))).all():
        raise InputError(
            f"the decoder must give a row index from 0 to {len(q) - 1} "
            f"for each of the {q.shape[1]} columns"
        )
    astray = np.sum(q * (targets != np.arange(len(q))[:, None]), axis=1)
    losses = np.divide(astray, q.sum(axis=1), out=np.ones(len(q)), where=q.any(axis=1))
    return DiracVerdict(losses, losses == 0)


def check_dirac(
    decoder: Map, encoder: Map, x: npt.ArrayLike, draws: int = 64, tolerance: float = 1e-5
) -> DiracVerdict:
    """The criterion at the given points, with Euclidean distance as the loss.

    The verdict speaks only of these points, and of `draws` codes for each.

    Args:
        decoder: maps a batch of z to a batch of x.
        encoder: maps a batch of x to a batch of z: a fresh draw at each call, if it is random.
        x: the points, one a row.
        draws: how many codes to try at each point.
        tolerance: the distance up to which two points count as the same.
    """
    points = np.asarray(x, dtype=float)
    if draws < 1 or not points.ndim or not points.size:
        raise InputError("the Dirac check needs at least one point and one draw")
    distances = np.empty((draws, len(points)))
    for draw in range(draws):
        returned = np.asarray(decoder(np.asarray(encoder(points))))
        if returned.shape != points.shape:
            raise InputError(f"the decoder gave shape {returned.shape} for x of {points.shape}")
        distances[draw] = np.linalg.norm((returned - points).reshape(len(points), -1), axis=1)
    return DiracVerdict(distances.mean(axis=0), distances.max(axis=0) <= tolerance)
