"""The two-dimensional distributions of the CyGen paper, with the mode of each point."""

from collections.abc import Callable

import numpy as np

Toy = Callable[[int, int], tuple[np.ndarray, np.ndarray]]


def pinwheel(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Draws points of shape (count, 2) from five curved arms, and the arm of each."""
    random = np.random.default_rng(seed)
    arms = random.integers(5, size=count)
    radial, tangential = random.normal([1.0, 0.0], [0.3, 0.1], (count, 2)).T
    angle = 2 * np.pi * arms / 5 + 0.25 * np.exp(radial)
    return _as_pairs(2 * (radial + 1j * tangential) * np.exp(-1j * angle)), arms


def eight_gaussians(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Draws points of shape (count, 2) from eight blobs on a circle, and the blob of each."""
    random = np.random.default_rng(seed)
    blobs = random.integers(8, size=count)
    centres = _as_pairs(4 * np.exp(2j * np.pi * blobs / 8))
    return random.normal(centres, 0.5) / 1.414, blobs


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


TOYS: dict[str, Toy] = {"pinwheel": pinwheel, "8gaussians": eight_gaussians}
