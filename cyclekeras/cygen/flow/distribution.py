"""The distribution that a chain of Sylvester steps makes of Gaussian noise."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from cyclekeras.backend import Seed, Tensor, fold, scan, tfd, vjp
from cyclekeras.backend.noise import normal_like
from cyclekeras.cygen.flow.batched_matrices import Matrices, storage_for
from cyclekeras.cygen.flow.step import SylvesterStep

MOST_UNROLLED_STEPS = 4


class FlowCoefficients(NamedTuple):
    """The base Gaussian, each of shape (batch, size), and the steps along a first axis."""

    mean: Tensor
    scale: Tensor
    steps: SylvesterStep


class SylvesterDistribution(tfd.Distribution):
    """z = T(e) with standard normal noise e. `SylvesterFlow` makes these.

    `sample` and `experimental_sample_and_log_prob` take one pass through the steps. `log_prob`
    works at any z, and inverts them to do so. The remaining methods are in terms of the noise.
    """

    def __init__(self, coefficients: FlowCoefficients, name: str = "Sylvester") -> None:
        self.coefficients = coefficients
        self._storage = storage_for(coefficients.mean.shape[-1])
        super().__init__(
            dtype=coefficients.mean.dtype,
            reparameterization_type=tfd.FULLY_REPARAMETERIZED,
            validate_args=False,
            allow_nan_stats=True,
            parameters={"coefficients": coefficients, "name": name},
            name=name,
        )

    def noise(self, seed: Seed, *draws: int) -> Tensor:
        """Standard normal noise of shape (*draws, batch, size)."""
        return normal_like(self.coefficients.mean, seed, draws)

    def draw_rows(self, seeds: Seed) -> Tensor:
        """One z a row, from a seed for each."""
        return self.transform(self.noise(seeds)[None])[0]

    def forward(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """T(e) and its log-density, for noise of shape (batch, size) or (draws, batch, size)."""
        if ops.ndim(noise) == 2:
            z, log_prob = self.forward(noise[None])
            return z[0], log_prob[0]

        def move(state: tuple[Matrices, Tensor], step: SylvesterStep) -> tuple[Matrices, Tensor]:
            z, log_determinant = step.forward(state[0])
            return z, state[1] - log_determinant

        _, scale, steps = self.coefficients
        log_prob = ops.sum(-0.5 * (noise * noise + math.log(2 * math.pi)) - ops.log(scale), -1)
        z, log_prob = _run_steps(move, (self._base(noise), log_prob), steps)
        return z.draws(), log_prob

    def transform(self, noise: Tensor) -> Tensor:
        """T(e) alone, for noise of shape (draws, batch, size)."""
        steps = self.coefficients.steps
        return _run_steps(lambda z, step: step.forward(z)[0], self._base(noise), steps).draws()

    def centre(self) -> Tensor:
        """T(0): a code for each example without noise. The mean has no closed form."""
        return self.transform(ops.zeros_like(self.coefficients.mean)[None])[0]

    def inverse(self, z: Tensor) -> Tensor:
        """The noise that gives z, of shape (batch, size)."""
        mean, scale, steps = self.coefficients
        start = _run_steps(lambda z, step: step.inverse(z), self._vectors(z), _reversed(steps))
        return (start.draws()[0] - mean) / scale

    def score(self, noise: Tensor) -> Tensor:
        """The gradient of the log-density with respect to z at z = T(e), carried forward."""
        start = self._base(noise[None]), self._vectors(-noise / self.coefficients.scale)
        return _run_steps(_forward_with_score, start, self.coefficients.steps)[1].draws()[0]

    def mixed_gradient(self, noise: Tensor, tangent: FlowCoefficients, weights: Tensor) -> Tensor:
        """The gradient with respect to the noise of weights . z - slope, at z = T(e).

        The slope is the derivative of the log-density at a fixed z as the coefficients move
        along `tangent`. It is carried forward with the score, so the flow is never inverted.
        """
        _, scale, steps = self.coefficients

        def begin(noise: Tensor) -> Any:
            score = -noise / scale
            slope = -score * (tangent.mean + tangent.scale * noise) - tangent.scale / scale
            return self._base(noise[None]), self._vectors(score), ops.sum(slope, -1)[None]

        def move(state: Any, step_and_tangent: tuple[SylvesterStep, SylvesterStep]) -> Any:
            (z, score, slope), (step, step_tangent) = state, step_and_tangent
            score, added = step.propagate_score(z, score, step_tangent)
            return step.forward(z)[0], score, slope + added

        start, to_noise = vjp(begin, noise)
        last = self._vectors(weights), start[1].each(ops.zeros_like), -ops.ones_like(start[2])
        if keras.tree.flatten(steps)[0].shape[0] <= MOST_UNROLLED_STEPS:
            pull_back = vjp(lambda state: _run_steps(move, state, (steps, tangent.steps)), start)[1]
            return to_noise(pull_back(last)[0])[0]

        # A loop gets a second loop, written out: TensorFlow takes seconds a step for the gradient
        # of a loop's own gradient. The slope is a sum, so its value on the way does not matter.
        def back(cotangent: Any, inputs: Any) -> Any:
            (z, score), step_and_tangent = inputs
            state = z, score, ops.zeros_like(start[2])
            return vjp(lambda state: move(state, step_and_tangent), state)[1](cotangent)[0]

        before = keras.tree.map_structure(
            lambda first, after: ops.concatenate([first[None], after[:-1]]),
            start[:2],
            scan(_forward_with_score, start[:2], steps),
        )
        return to_noise(fold(back, last, _reversed((before, (steps, tangent.steps)))))[0]

    def latent_gradient(self, noise: Tensor, gradient: Tensor) -> Tensor:
        """Turns a function's gradient with respect to the noise into that with respect to z."""

        def move(state: tuple[Matrices, Matrices], step: SylvesterStep) -> Any:
            return step.forward(state[0])[0], step.propagate_gradient(*state)

        start = self._base(noise[None]), self._vectors(gradient / self.coefficients.scale)
        return _run_steps(move, start, self.coefficients.steps)[1].draws()[0]

    def _base(self, noise: Tensor) -> Matrices:
        """The draws of the base Gaussian, for noise of shape (draws, batch, size)."""
        return self._storage.of_draws(self.coefficients.mean + self.coefficients.scale * noise)

    def _vectors(self, rows: Tensor) -> Matrices:
        return self._storage.of_draws(rows[None])

    def _batch_shape(self) -> Any:
        return self.coefficients.mean.shape[:1]

    def _batch_shape_tensor(self) -> Any:
        return ops.shape(self.coefficients.mean)[:1]

    def _event_shape(self) -> Any:
        return self.coefficients.mean.shape[1:]

    def _sample_n(self, n: int, seed: Seed | None = None) -> Tensor:
        return self.transform(self.noise(seed, n))

    def _sample_and_log_prob(self, sample_shape: Any, seed: Seed) -> tuple[Tensor, Tensor]:
        mean = self.coefficients.mean
        noise = normal_like(mean, seed, sample_shape)
        z, log_prob = self.forward(ops.reshape(noise, (-1, *ops.shape(mean))))
        return ops.reshape(z, ops.shape(noise)), ops.reshape(log_prob, ops.shape(noise)[:-1])

    def _log_prob(self, z: Tensor) -> Tensor:
        z = z + ops.zeros_like(self.coefficients.mean)
        if ops.ndim(z) == 2:
            return self.forward(self.inverse(z))[1]
        return ops.map(self._log_prob, z)


def _run_steps(move: Callable[[Any, Any], Any], state: Any, steps: Any) -> Any:
    """Applies `move` for each step. A few run faster unrolled; many compile faster looped."""
    leaves = keras.tree.flatten(steps)
    if leaves[0].shape[0] > MOST_UNROLLED_STEPS:
        return fold(move, state, steps)
    for step in zip(*map(ops.unstack, leaves), strict=True):
        state = move(state, keras.tree.pack_sequence_as(steps, list(step)))
    return state


def _forward_with_score(state: tuple[Matrices, Matrices], step: SylvesterStep) -> Any:
    return step.forward(state[0])[0], step.propagate_score(*state)[0]


def _reversed(steps: Any) -> Any:
    return keras.tree.map_structure(lambda stacked: ops.flip(stacked, 0), steps)
