"""Searches for the affine map under which x is distributed as y.

The energy distance has local minima, where a coordinate of y' settles on the wrong source. One
descent on a few hundred rows is cheap, so several are tried and the closest is kept.
"""

import numpy as np
from keras import ops
from scipy.optimize import minimize

from cyclekeras.backend import Tensor, compiled, vjp
from cyclekeras.cycle_cvae.marginal import energy_distance

# A little of another source leaking into y' only blurs it, which takes a low power to notice.
FINE_POWER = 0.25
_DESCENT_ROWS = 400
_LBFGS_OPTIONS = {"maxiter": 60}


def best_affine_match(
    x: np.ndarray, y: np.ndarray, tries: int, seed: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias for which `x @ kernel + bias` looks most like y. Needs no pairs."""
    rng, x_mean, y_mean = np.random.default_rng(seed), x.mean(axis=0), y.mean(axis=0)
    _, deviations, axes = np.linalg.svd((x - x_mean) / np.sqrt(len(x)), full_matrices=False)
    used = deviations > 1e-4 * deviations[0]
    whiten = axes[used].T / deviations[used]
    white, centred = (((x - x_mean) @ whiten).astype("float32"), (y - y_mean).astype("float32"))
    shape = (white.shape[1], y.shape[1])

    @compiled
    def value_and_gradient(kernel: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        value, pull_back = vjp(lambda kernel: energy_distance(ops.matmul(x, kernel), y), kernel)
        return value, pull_back(ops.ones_like(value))[0]

    def objective(flat: np.ndarray, *samples: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = value_and_gradient(flat.reshape(shape).astype("float32"), *samples)
        return float(value), np.asarray(gradient, float).ravel()

    def descend() -> np.ndarray:
        samples = tuple(rng.permutation(rows)[:_DESCENT_ROWS] for rows in (white, centred))
        start = (rng.normal(size=shape) * centred.std(axis=0) / np.sqrt(shape[0])).ravel()
        found = minimize(objective, start, samples, "L-BFGS-B", jac=True, options=_LBFGS_OPTIONS)
        return found.x.reshape(shape).astype("float32")

    @compiled
    def distance(kernel: Tensor) -> Tensor:
        return energy_distance(ops.matmul(white, kernel), ops.array(centred), FINE_POWER)

    kernel = whiten @ min((descend() for _ in range(tries)), key=distance)
    return kernel, y_mean - x_mean @ kernel
