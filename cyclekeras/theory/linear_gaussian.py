"""Linear Gaussian pairs, where every question has a closed form."""

import dataclasses

import numpy as np
import numpy.typing as npt
from scipy import linalg

from cyclekeras.errors import InputError


class LinearGaussian:
    """The conditional N(weights @ condition + bias, covariance).

    Args:
        weights: A row for each coordinate of the output.
        bias: A vector, or one number for every coordinate.
        covariance: A matrix, its diagonal, or one variance for every coordinate.

    Example:
        >>> p = ck.theory.LinearGaussian([[1.0], [2.0]], covariance=[4.0, 9.0])
        >>> p.scale.tolist()  # the Cholesky factor
        [[2.0, 0.0], [0.0, 3.0]]
    """

    def __init__(
        self, weights: npt.ArrayLike, bias: npt.ArrayLike = 0.0, covariance: npt.ArrayLike = 1.0
    ) -> None:
        self.weights = np.atleast_2d(np.asarray(weights, dtype=float))
        size = len(self.weights)
        bias, covariance = np.asarray(bias, dtype=float), np.asarray(covariance, dtype=float)
        if (
            self.weights.ndim != 2
            or bias.shape not in {(), (size,)}
            or covariance.shape not in {(), (size,), (size, size)}
        ):
            raise InputError(
                f"weights of shape {self.weights.shape} do not fit a bias of shape {bias.shape} "
                f"and a covariance of shape {covariance.shape}: weights have a row per output"
            )
        if not all(np.isfinite(array).all() for array in (self.weights, bias, covariance)):
            raise InputError("the weights, bias and covariance must be finite")
        self.bias = np.broadcast_to(bias, size)
        self.covariance = covariance if covariance.ndim == 2 else np.eye(size) * covariance
        try:
            self.scale = np.linalg.cholesky(self.covariance)
        except np.linalg.LinAlgError:
            raise InputError("the covariance must be positive definite") from None
        deviations = np.sqrt(np.diag(self.covariance))
        if not linalg.issymmetric(self.covariance / np.outer(deviations, deviations), atol=1e-6):
            raise InputError("the covariance must be symmetric")


@dataclasses.dataclass(frozen=True)
class GaussianJoint:
    """A Gaussian N(m, C) over (x, z), with the `x_size` coordinates of x first.

        p(x|z) = N(m_x + C_xz C_zz^-1 (z - m_z), C_xx - C_xz C_zz^-1 C_zx)

    and likewise q(z|x). Such pairs are exact test cases for samplers and likelihood estimators.

    Example:
        If z ~ N(0, 1) and x = z + N(0, 1), then q(z|x) = N(x / 2, 1 / 2):

        >>> joint = ck.theory.GaussianJoint(np.zeros(2), np.array([[2.0, 1], [1, 1]]), x_size=1)
        >>> p, q = joint.conditionals()
        >>> q.weights.item(), q.covariance.item()
        (0.5, 0.5)
    """

    mean: np.ndarray
    covariance: np.ndarray
    x_size: int

    def conditionals(self) -> tuple[LinearGaussian, LinearGaussian]:
        """p(x|z) and q(z|x): a compatible pair whose joint is known."""
        x, z = slice(self.x_size), slice(self.x_size, None)
        return self._conditional(x, z), self._conditional(z, x)

    def log_prob_x(self, x: npt.ArrayLike) -> np.ndarray:
        """The exact log p(x) of each row."""
        size = self.x_size
        scale = np.linalg.cholesky(self.covariance[:size, :size])
        offsets = np.reshape(x, (-1, size)) - self.mean[:size]
        white = linalg.solve_triangular(scale, offsets.T, lower=True)
        return -(np.sum(white**2, 0) + size * np.log(2 * np.pi)) / 2 - np.log(np.diag(scale)).sum()

    def _conditional(self, of: slice, given: slice) -> LinearGaussian:
        cross = self.covariance[given, of]
        weights = np.linalg.solve(self.covariance[given, given], cross).T
        bias = self.mean[of] - weights @ self.mean[given]
        return LinearGaussian(weights, bias, self.covariance[of, of] - weights @ cross)


@dataclasses.dataclass(frozen=True)
class GaussianVerdict:
    """What `check_linear_gaussian` found.

    Attributes:
        factorises: whether p(x|z) / q(z|x) = a(x) b(z).
        mismatch: the norm of S^-1 A - B' T^-1 after whitening by S and T, so free of units.
        spectral_radius: of AB. The Gibbs chain converges only if it is below 1.
        stationary: the joint of (x, z) just after a Gibbs sweep has drawn z, if there is one.

    Example:
        x = z + noise and z = x + noise make a random walk, which has no stationary distribution:

        >>> step = ck.theory.LinearGaussian(1.0)
        >>> verdict = ck.theory.check_linear_gaussian(step, step)
        >>> verdict.factorises, verdict.spectral_radius, verdict.compatible
        (True, 1.0, False)
    """

    factorises: bool
    mismatch: float
    spectral_radius: float
    stationary: GaussianJoint | None

    @property
    def proper(self) -> bool:
        return self.stationary is not None

    @property
    def compatible(self) -> bool:
        return self.factorises and self.proper

    @property
    def joint(self) -> GaussianJoint | None:
        """The one joint that has both conditionals, if there is one."""
        return self.stationary if self.factorises else None


def check_linear_gaussian(
    x_given_z: LinearGaussian, z_given_x: LinearGaussian, tolerance: float = 1e-6
) -> GaussianVerdict:
    """Decides whether p(x|z) = N(Az + a, S) and q(z|x) = N(Bx + b, T) share a joint.

    Their ratio factorises exactly when

        S^-1 A = B' T^-1

    The joint then has precision [[S^-1, -S^-1 A], [-T^-1 B, T^-1]], and is proper exactly when
    every eigenvalue of AB is below 1 in size. These are conditions (iv) and (v) of the
    compatibility criterion of Liu et al. (2021, arXiv:2106.15962).

    Args:
        tolerance: The largest relative mismatch between the two sides that counts as equal.

    Example:
        The conditionals of z ~ N(0, 1) and x = z + N(0, 1) give back that joint:

        >>> p, q = ck.theory.LinearGaussian(1.0), ck.theory.LinearGaussian(0.5, covariance=0.5)
        >>> ck.theory.check_linear_gaussian(p, q).joint.covariance.round(6).tolist()
        [[2.0, 1.0], [1.0, 1.0]]
    """
    p, q = x_given_z, z_given_x
    if p.weights.shape != q.weights.shape[::-1]:
        raise InputError(
            f"p(x|z) has weights of shape {p.weights.shape}, so q(z|x) needs "
            f"{p.weights.shape[::-1]}, not {q.weights.shape}"
        )
    # In whitened coordinates both covariances are I, and nothing below depends on units.
    forward = linalg.solve_triangular(p.scale, p.weights @ q.scale, lower=True)
    backward = linalg.solve_triangular(q.scale, q.weights @ p.scale, lower=True)
    mismatch = float(np.linalg.norm(forward - backward.T))
    factorises = mismatch <= tolerance * max(1.0, float(np.linalg.norm(forward)))
    sweep = forward @ backward
    radius = float(np.abs(np.linalg.eigvals(sweep)).max())
    if radius >= 1 - 1e-12:
        return GaussianVerdict(factorises, mismatch, radius, None)

    identity = np.eye(len(sweep))
    drift = linalg.solve_triangular(p.scale, p.weights @ q.bias + p.bias, lower=True)
    x_mean = p.scale @ np.linalg.solve(identity - sweep, drift)
    white = linalg.solve_discrete_lyapunov(sweep, identity + forward @ forward.T)
    xx = p.scale @ white @ p.scale.T
    zx = q.weights @ xx
    covariance = np.block([[xx, zx.T], [zx, zx @ q.weights.T + q.covariance]])
    mean = np.concatenate([x_mean, q.weights @ x_mean + q.bias])
    return GaussianVerdict(factorises, mismatch, radius, GaussianJoint(mean, covariance, len(xx)))
