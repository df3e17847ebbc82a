"""Compatibility with a deterministic decoder, x = f(z)."""

import dataclasses
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from cyclekeras.errors import InputError
from cyclekeras.theory.precision import conditional_table

type Map = Callable[[np.ndarray], npt.ArrayLike]


@dataclasses.dataclass(frozen=True)
class DiracVerdict:
    """What `check_dirac` or `check_dirac_table` found.

    Each point where the criterion holds carries a joint of its own, so a pair that agrees at many
    points fixes a curve but no distribution along it.

    Attributes:
        losses: For each point x, the cycle loss E d(x, f(z)) over z ~ q(z|x).
        holds: For each point x, whether q(z|x) has all its mass on codes with f(z) = x.

    Example:
        >>> verdict = ck.theory.check_dirac(np.square, np.abs, [[0.0], [0.5], [1.0]])
        >>> verdict.losses.tolist(), verdict.compatible, verdict.determinate
        ([0.0, 0.25, 0.0], True, False)
    """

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
    """Decides whether a deterministic decoder f and a table q(z|x) share a joint.

    They do exactly when some x has loss 0, where

        loss(x) = sum of q(z|x) over the z with f(z) != x

    This is the Dirac compatibility criterion of Liu et al. (2021, arXiv:2106.15962), on finite
    spaces.

    Args:
        decoder: for each z, the row index of f(z).
        z_given_x: q(z|x), with a row per x and a column per z.

    Example:
        >>> verdict = ck.theory.check_dirac_table([0, 0, 1], [[0.5, 0.5, 0], [0.25, 0, 0.75]])
        >>> verdict.losses.tolist(), verdict.points.tolist()
        ([0.0, 0.25], [0])
    """
    q, targets = conditional_table(z_given_x, "z").values, np.asarray(decoder)
    if targets.shape != q.shape[1:] or not np.isin(targets, np.arange(len(q))).all():
        raise InputError(
            f"the decoder must give a row index from 0 to {len(q) - 1} "
            f"for each of the {q.shape[1]} columns"
        )
    missed = np.sum(q * (targets != np.arange(len(q))[:, None]), axis=1)
    losses = np.divide(missed, q.sum(axis=1), out=np.ones(len(q)), where=q.any(axis=1))
    return DiracVerdict(losses, losses == 0)


def check_dirac(
    decoder: Map, encoder: Map, x: npt.ArrayLike, draws: int = 64, tolerance: float = 1e-5
) -> DiracVerdict:
    """Looks among the given points for one where a deterministic decoder f undoes the encoder.

    By the Dirac compatibility criterion of Liu et al. (2021, arXiv:2106.15962), the two share a
    joint exactly when, at some x,

        f(z) = x for almost every z ~ q(z|x)

    The verdict speaks only of these points, and of `draws` codes for each. Its loss is the
    Euclidean distance.

    Args:
        decoder: maps a batch of z to a batch of x.
        encoder: maps a batch of x to a batch of z: a fresh draw at each call, if it is random.
        x: the points, one a row.
        draws: how many codes to try at each point.
        tolerance: the distance up to which two points count as the same.

    Example:
        The square undoes the absolute value only at 0 and 1:

        >>> ck.theory.check_dirac(np.square, np.abs, [[-1.0], [0.0], [1.0]]).points.tolist()
        [1, 2]
    """
    points = np.asarray(x, dtype=float)
    if draws < 1 or not points.ndim or not points.size:
        raise InputError("the Dirac check needs at least one point and one draw")
    distances = np.empty((draws, len(points)))
    for draw in range(draws):
        reconstructed = np.asarray(decoder(np.asarray(encoder(points))))
        if reconstructed.shape != points.shape:
            raise InputError(
                f"the decoder gave shape {reconstructed.shape} for x of {points.shape}"
            )
        distances[draw] = np.linalg.norm((reconstructed - points).reshape(len(points), -1), axis=1)
    return DiracVerdict(distances.mean(axis=0), distances.max(axis=0) <= tolerance)
