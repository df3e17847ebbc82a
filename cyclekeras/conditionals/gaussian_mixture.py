"""A conditional over short vectors that may have several modes."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, register, split_seed, tfd
from cyclekeras.backend.noise import draw, normal_like
from cyclekeras.conditionals.base import Conditional

# A new head then starts narrower than standardised data, and its components part sooner.
_SCALE_OFFSET = -1.0


@register
class GaussianMixture(Conditional):
    """A mixture of Gaussians with full covariances. See `Conditional` for `network`.

        p(value | given) = sum over k of weight_k(given) N(mean_k(given), covariance_k(given))

    Within a component, each value is a linear function of the values before it, plus noise. Draws
    carry no gradient to the weights, and there is no `mode`.

    Args:
        units: The size of the vector. The head grows with its square.
        components: How many Gaussians there are.
        least_scale: The least deviation of a value, given its component and the values before it.

    Example:
        >>> layer = ck.layers.GaussianMixture(units=1, components=3)
        >>> grid = np.linspace(-10, 10, 2001, dtype="float32")[:, None]
        >>> density = ops.exp(layer.log_prob(grid, given=np.ones_like(grid)))
        >>> round(0.01 * float(ops.sum(density)), 3)
        1.0
    """

    lacks = ("mode",)

    def __init__(
        self,
        network: keras.Layer | None = None,
        units: int = 2,
        components: int = 8,
        least_scale: float = 0.01,
        **kwargs: Any,
    ) -> None:
        if min(units, components) < 1 or not least_scale > 0:
            raise ValueError("A mixture needs a unit, a component and a positive least scale.")
        # For each value and component: a mean, a scale and a row of slopes, with a logit in one.
        self.parameters_per_value = components * (2 + units)
        super().__init__(network, units, **kwargs)
        self.components = components
        self.least_scale = least_scale

    def distribution(self, parameters: Tensor) -> "MixtureDistribution":
        if ops.ndim(parameters) != 2:
            raise ValueError(f"{self.name} needs a network that ends in a vector of features.")
        size = parameters.shape[-1] // self.parameters_per_value
        blocks = ops.reshape(parameters, (-1, 2 + size, size, self.components))
        means, raw_scales, *columns = ops.unstack(blocks, axis=1)
        earlier = np.tri(size, k=-1, dtype="float32")[..., None]
        return MixtureDistribution(
            logits=columns[-1][:, 0],  # No value comes after the last, so its slopes are spare.
            means=means,
            scales=ops.softplus(raw_scales + _SCALE_OFFSET) + self.least_scale,
            slopes=[column * earlier[:, index] for index, column in enumerate(columns[:-1])],
        )


class MixtureDistribution(tfd.Distribution):
    """Only elementwise ops: for tiny matrices they are faster than products and solves.

    Args:
        logits: Of shape (batch, components).
        means: Of shape (batch, size, components). Likewise `scales`, and each of `slopes`.
        slopes: For each value but the last, how the later ones move with it.
    """

    def __init__(
        self,
        logits: Tensor,
        means: Tensor,
        scales: Tensor,
        slopes: list[Tensor],
        name: str = "GaussianMixture",
    ) -> None:
        self.logits, self.means, self.scales, self.slopes = logits, means, scales, slopes
        super().__init__(
            dtype=means.dtype,
            reparameterization_type=tfd.NOT_REPARAMETERIZED,
            validate_args=False,
            allow_nan_stats=True,
            parameters={"logits": logits, "means": means, "scales": scales, "slopes": slopes},
            name=name,
        )

    def draw_rows(self, seeds: Seed) -> Tensor:
        """One draw a row, from a seed for each."""
        pick_seed, noise_seed = split_seed(seeds)
        picks = draw(tfd.Categorical(self.logits), pick_seed)
        return self._transform(picks, normal_like(self.means[..., 0], noise_seed))

    def _sample_n(self, n: int, seed: Seed | None = None) -> Tensor:
        pick_seed, noise_seed = split_seed(seed)
        picks = tfd.Categorical(self.logits).sample(n, seed=pick_seed)
        return self._transform(picks, normal_like(self.means[..., 0], noise_seed, (n,)))

    def _transform(self, picks: Tensor, noise: Tensor) -> Tensor:
        offsets = self.scales * noise[..., None]
        for index, slope in enumerate(self.slopes):
            offsets += slope * offsets[..., index : index + 1, :]
        chosen = ops.one_hot(picks, self.logits.shape[-1], dtype="float32")[..., None, :]
        return ops.sum(chosen * (self.means + offsets), axis=-1)

    def _log_prob(self, value: Tensor) -> Tensor:
        noise = offsets = value[..., None] - self.means
        for index, slope in enumerate(self.slopes):
            noise -= slope * offsets[..., index : index + 1, :]
        terms = -0.5 * (ops.square(noise / self.scales) + math.log(2 * math.pi))
        components = ops.sum(terms - ops.log(self.scales), axis=-2)
        return ops.logsumexp(ops.log_softmax(self.logits) + components, axis=-1)

    def _mean(self) -> Tensor:
        return ops.sum(ops.softmax(self.logits)[:, None] * self.means, axis=-1)

    def _batch_shape(self) -> Any:
        return self.logits.shape[:1]

    def _batch_shape_tensor(self) -> Any:
        return ops.shape(self.logits)[:1]

    def _event_shape(self) -> Any:
        return self.means.shape[1:2]
