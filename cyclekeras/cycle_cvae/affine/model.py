"""The affine CycleCVAE, whose optimum is known: it recovers x = Ay + Bu + c."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, override

import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Seed, Shape, Tensor, as_number, register, tfd
from cyclekeras.conditionals.gaussian import Gaussian
from cyclekeras.cycle_cvae.affine.search import FINE_POWER, best_affine_match
from cyclekeras.cycle_cvae.marginal import energy_distance
from cyclekeras.cycle_cvae.model import CycleCVAE
from cyclekeras.errors import InputError
from cyclekeras.training.schedule import Schedule, value_at

_SEARCH_ROWS = 2048
_GAMMA_FALLS = (0.3, 0.85)


class AffineMaps(NamedTuple):
    """x = w_x y + v_x z + b_x, y = w_y x + b_y, and the mean of z = w_z x + b_z."""

    w_x: np.ndarray
    v_x: np.ndarray
    b_x: np.ndarray
    w_y: np.ndarray
    b_y: np.ndarray
    w_z: np.ndarray
    b_z: np.ndarray


@register
class ConstantSpreadGaussian(Gaussian):
    """A Gaussian with one learned deviation a value, whatever the input. `scale` is their start."""

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        self.log_spread = self.add_weight(self.event_shape, "zeros", name="log_spread")

    def distribution(self, parameters: Tensor) -> Distribution:
        spread = self.scale * ops.exp(self.log_spread)
        return tfd.Independent(tfd.Normal(parameters, spread), len(self.event_shape))


@register
class AffineCycleCVAE(CycleCVAE):
    """Every map is affine, and the expectations over z are in closed form.

    With x = Ay + Bu + c, the optimum has w_x = A, v_x v_x' = BB' and b_x = c (supplement of Guo et
    al., sections 10 and 11; the two cycles are its equations 13 and 21).

    The theory takes "predicted y is distributed as real y" as a constraint, and lets the noise
    variance gamma go to zero. No fixed weight holds a constraint against terms of size 1 / gamma,
    so the map x -> y learns from the marginal term alone, and the cycles take it as given.

    Args:
        gamma: The last noise variance. Keep it well below the variance of Bu in any direction.
        first_gamma: Where it starts. It falls geometrically through the middle of training.
        tries: The first `fit` starts x -> y from the best of this many short descents on the
            marginal term, each from a random map. 0 keeps the layer's own random start.

    Example:
        >>> model = ck.models.AffineCycleCVAE(x_size=6, y_size=2, latent_size=3)
        >>> model.build((None, 6))
        >>> model.maps.w_x.shape, model.maps.v_x.shape
        ((6, 2), (6, 3))
    """

    # Each part is nothing but its dense head.
    y_given_x: Any
    decoder: Any
    encoder: Any

    derived_arguments = (
        *("y_given_x", "decoder", "encoder", "prior", "latent_start", "class_names"),
        *("rates", "marginal_weight"),
    )

    def __init__(
        self,
        x_size: int,
        y_size: int,
        latent_size: int,
        gamma: float = 0.005,
        first_gamma: float = 0.5,
        tries: int = 12,
        **kwargs: Any,
    ) -> None:
        if min(x_size, y_size, latent_size, gamma, first_gamma) <= 0:
            raise InputError("the sizes and the noise variances must be positive")
        settling = Schedule([(0.4, 1.0), (0.7, 0.1), (1.0, 0.0)])
        super().__init__(
            Gaussian(units=y_size, scale=math.sqrt(gamma), dtype="float32"),
            Gaussian(units=x_size, scale=math.sqrt(gamma), dtype="float32"),
            ConstantSpreadGaussian(units=latent_size, scale=1.0, dtype="float32"),
            latent_start=0.0,
            marginal_weight=1.0,
            rates=dict.fromkeys(["y_given_x", "decoder", "encoder"], settling),
            **kwargs,
        )
        self.x_size = x_size
        self.y_size = y_size
        self.latent_size = latent_size
        self.gamma = gamma
        self.first_gamma = first_gamma
        self.tries = tries

    @property
    def maps(self) -> AffineMaps:
        """The learned matrices, acting on column vectors."""
        (w_xz, b_x), (w_y, b_y), (w_z, b_z) = (
            [weight.T for weight in part.head.get_weights()]
            for part in (self.decoder, self.y_given_x, self.encoder)
        )
        return AffineMaps(w_xz[:, : self.y_size], w_xz[:, self.y_size :], b_x, w_y, b_y, w_z, b_z)

    @property
    def warm_up(self) -> float:
        return _GAMMA_FALLS[1]

    @override
    def _keras_inputs(
        self, given: Mapping[str, Any], size: int | None, training: bool
    ) -> dict[str, Any]:
        inputs = super()._keras_inputs(given, size, training)
        if training and self.tries and not (self.steps_taken or as_number(self.progress)):
            self._start_from_best_match(inputs["x"])
        return inputs

    def _start_from_best_match(self, batches: Any) -> None:
        seen = []
        for batch in batches:
            if not self.built:
                with self.engine.scope():
                    self.build((None, self.x_size))
            seen.append([ops.convert_to_numpy(side) for side in self._scaled_batch(batch)])
            if len(seen) * len(seen[0][0]) >= _SEARCH_ROWS:
                break
        x, y = (np.concatenate(side)[:_SEARCH_ROWS] for side in zip(*seen, strict=True))
        match = best_affine_match(x, y, self.tries, self.seed)
        self.y_given_x.head.set_weights([self.workers.chiefs(weight) for weight in match])

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        x, y = self._scaled_batch(data)
        fall = Schedule(
            list(zip(_GAMMA_FALLS, np.log([self.first_gamma, self.gamma]), strict=True))
        )
        gamma = ops.exp(value_at(fall, self.progress if training else 1.0))
        predicted, posterior = self.y_given_x.mean(x), self.encoder(x)
        w_x, v_x = ops.split(self.decoder.head.kernel, [self.y_size])
        w_y, b_y = (ops.stop_gradient(weight) for weight in self.y_given_x.head.weights)

        x_error = x - self.decoder.mean((ops.stop_gradient(predicted), posterior.mean()))
        blur = ops.sum(posterior.variance() * ops.sum(v_x**2, axis=1), axis=1)
        x_cycle = (ops.sum(x_error**2, axis=1) + blur) / gamma
        x_cycle += self.x_size * ops.log(2 * math.pi * gamma)

        y_error = y - ops.matmul(ops.matmul(y, w_x) + self.decoder.head.bias, w_y) - b_y
        leak = ops.matmul(v_x, w_y)
        covariance = gamma * ops.eye(self.y_size) + ops.matmul(ops.transpose(leak), leak)
        return {
            "x_cycle": x_cycle / 2,
            "kl": posterior.kl_divergence(self._fork(x, training).prior),
            "y_cycle": -tfd.MultivariateNormalTriL(None, ops.cholesky(covariance)).log_prob(
                y_error
            ),
            "marginal": energy_distance(predicted, y, FINE_POWER),
        }
