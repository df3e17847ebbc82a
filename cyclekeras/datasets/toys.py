"""The two-dimensional distributions of the CyGen paper, with the mode of each point."""

from collections.abc import Callable

import numpy as np

type Toy = Callable[[int, int], tuple[np.ndarray, np.ndarray]]


def pinwheel(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Draws points of shape (count, 2) from five curved arms, and the arm of each.

        (a, b) ~ N((1, 0), diag(0.3, 0.1)^2)
        x = 2 (a, b), turned clockwise by 2 pi arm / 5 + 0.25 exp(a)

    This is a synthetic data set of Liu et al. (2021, arXiv:2106.15962).

    Example:
        The mean squared radius is 4 (1 + 0.3^2 + 0.1^2):

        >>> points, arms = ck.data.pinwheel(100_000)
        >>> print(np.sum(points**2, axis=1).mean().round(1), np.unique(arms))
        4.4 [0 1 2 3 4]
    """
    random = np.random.default_rng(seed)
    arms = random.integers(5, size=count)
    radial, tangential = random.normal([1.0, 0.0], [0.3, 0.1], (count, 2)).T
    angle = 2 * np.pi * arms / 5 + 0.25 * np.exp(radial)
    return _as_pairs(2 * (radial + 1j * tangential) * np.exp(-1j * angle)), arms


def eight_gaussians(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Draws points of shape (count, 2) from eight Gaussians on a circle, and the mode of each.

        x ~ N(4 (cos t, sin t), 0.5^2 I) / 1.414,  where  t = 2 pi mode / 8

    This is the "8gaussians" data set of Liu et al. (2021, arXiv:2106.15962).

    Example:
        Mode 1 is centred on 4 (cos 45°, sin 45°) / 1.414:

        >>> points, modes = ck.data.eight_gaussians(10_000)
        >>> points[modes == 1].mean(axis=0).round(1).tolist()
        [2.0, 2.0]
    """
    random = np.random.default_rng(seed)
    modes = random.integers(8, size=count)
    centres = _as_pairs(4 * np.exp(2j * np.pi * modes / 8))
    return random.normal(centres, 0.5) / 1.414, modes


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


TOYS: dict[str, Toy] = {"pinwheel": pinwheel, "8gaussians": eight_gaussians}
