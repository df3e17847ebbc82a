"""Data of the form x = Ay + Bu + c, from which an affine CycleCVAE can recover A, BB' and c."""

import dataclasses

import numpy as np

from cyclekeras.errors import InputError


@dataclasses.dataclass(frozen=True)
class AffineData:
    """A generator of unpaired x and y with a known affine truth.

        x = Ay + Bu + c

    y and u are independent, with mean 0 and covariance I. u is Gaussian. Each coordinate of y is
    skewed, and each in its own way, so that no other affine map of x is distributed as y. This is
    the setting of section 10 of the supplement to Guo et al. (2021, arXiv:2012.07412).

    Example:
        >>> from cyclekeras.data.affine import AffineData
        >>> truth = AffineData.random(x_size=6, y_size=2, u_size=2)
        >>> x, y = truth.pairs(100)
        >>> inverse = np.linalg.pinv(np.hstack([truth.a, truth.b]))[:2]
        >>> np.allclose((x - truth.c) @ inverse.T, y, atol=1e-5)
        True
    """

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray

    @classmethod
    def random(
        cls, x_size: int = 6, y_size: int = 2, u_size: int = 2, seed: int = 0
    ) -> "AffineData":
        """Draw c, and [A B] with singular values from 1 to 2: some D has DA = I and DB = 0."""
        rank = y_size + u_size
        if min(y_size, u_size) < 1 or rank > x_size:
            raise InputError("y_size and u_size must be positive, with a sum of at most x_size")
        rng = np.random.default_rng(seed)
        left, _, right = np.linalg.svd(rng.normal(size=(x_size, rank)), full_matrices=False)
        mixing = left * np.linspace(1, 2, rank) @ right
        return cls(mixing[:, :y_size], mixing[:, y_size:], rng.normal(size=x_size))

    def pairs(self, count: int, seed: int | np.random.Generator = 0) -> tuple[np.ndarray, ...]:
        """Rows of x, each with its own y. For scoring only."""
        rng, size = np.random.default_rng(seed), self.a.shape[1]
        # Coordinate k is an exponential plus a jump, whose share of the variance grows with k.
        share, chance = np.linspace(0, 0.9, size), 0.3
        jumps = (rng.binomial(1, chance, (count, size)) - chance) / np.sqrt(chance * (1 - chance))
        y = np.sqrt(1 - share) * (rng.exponential(size=(count, size)) - 1) + np.sqrt(share) * jumps
        x = y @ self.a.T + rng.normal(size=(count, self.b.shape[1])) @ self.b.T + self.c
        return x.astype("float32"), y.astype("float32")

    def unpaired(self, x_count: int, y_count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Two collections from separate draws: no row of y belongs to any row of x."""
        rng = np.random.default_rng(seed)
        return self.pairs(x_count, rng)[0], self.pairs(y_count, rng)[1]

    def errors(self, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> dict[str, float]:
        """The relative errors, in Frobenius norm, of estimates of A, BB' and c."""
        pairs = {"A": (a, self.a), "BB'": (b @ b.T, self.b @ self.b.T), "c": (c, self.c)}
        return {
            name: float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))
            for name, (estimate, truth) in pairs.items()
        }
