"""The cycle with a latent z, which carries what y lacks."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import numpy.typing as npt
from keras import ops

from cyclekeras.backend import Distribution, Tensor, register, tfd
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.cycle import Fork
from cyclekeras.cycle_cvae.base import CycleBase
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import checked_rows
from cyclekeras.training.schedule import Schedule, value_at


@register
class CycleCVAE(CycleBase):
    """Learns a many-to-one map x -> y and its one-to-many inverse, without pairs.

        x-cycle:  y' from p(y|x);  -E_q log p(x | y', z) + KL(q(z|x) || prior)
        y-cycle:  z ~ prior, x' from p(x | y, z);  -log p(y | x')

    See `CycleBase` for the data that it takes and for the other arguments.

    Args:
        decoder: p(x | y, z), called on the pair `(y, z)`.
        encoder: q(z|x), a `Gaussian`.
        prior: p(z|y), a `Gaussian` to learn. None is N(0, I).
        kl_weight: The weight of the KL term.
        latent_start: The share of training during which the decoder is given z = 0. With z
            from the first step, z learns to carry all of x, and y comes to mean nothing.
    """

    def __init__(
        self,
        y_given_x: Conditional,
        decoder: Conditional,
        encoder: Conditional,
        prior: Conditional | None = None,
        kl_weight: float | Schedule = 1.0,
        latent_start: float = 0.15,
        **kwargs: Any,
    ) -> None:
        if not 0 <= latent_start < 1:
            raise InputError(f"latent_start must be at least 0 and below 1, not {latent_start}")
        super().__init__(y_given_x, decoder, **kwargs)
        self.encoder = encoder
        self.prior = prior
        self.kl_weight = kl_weight
        self.latent_start = latent_start

    @property
    def term_names(self) -> Sequence[str]:
        return *super().term_names, "kl"

    @property
    def parts(self) -> Mapping[str, keras.Layer]:
        learned = {} if self.prior is None else {"prior": self.prior}
        return {**super().parts, "encoder": self.encoder, **learned}

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {**super().term_weights(progress), "kl": value_at(self.kl_weight, progress)}

    def posterior(self, x: Tensor) -> Distribution:
        """q(z|x) for a batch of x in its own units."""
        return self.encoder(self._scaled_x(x))

    def encode(self, x: npt.ArrayLike) -> np.ndarray:
        """The mean of z for each row of x."""
        return self._in_chunks("_encode", self._checked_x(x))

    def decode(self, y: npt.ArrayLike, z: npt.ArrayLike) -> np.ndarray:
        """The mean of x for each row of y and z. It undoes `infer` and `encode`."""
        y, z = self._checked_y(y), checked_rows(z, "z", self.encoder.event_shape)
        if len(y) != len(z):
            raise InputError(f"y has {len(y)} rows but z has {len(z)}")
        x = self._in_chunks("_decode", y, z)
        return x if self.x_scaling is None else self.x_scaling.restore(x)

    def _encode(self, x: Tensor) -> Tensor:
        return self.posterior(x).mean()

    def _decode(self, y: Tensor, z: Tensor) -> Tensor:
        return self.decoder.mean((self._scaled_y(y), ops.convert_to_tensor(z)))

    def _decoder_inputs(self, x: Tensor, y: Tensor) -> Any:
        z = self.encoder(x)
        if self.prior is not None and (shape := self.prior(y).shape) != z.shape:
            raise InputError(f"the encoder's z has shape {z.shape[1:]}, the prior's {shape[1:]}")
        return y, z

    def _fork(self, y: Tensor, training: bool) -> Fork:
        if self.prior is None:
            shape = self.encoder.event_shape
            prior = tfd.Independent(tfd.Normal(ops.zeros((ops.shape(y)[0], *shape)), 1), len(shape))
        else:
            prior = self.prior(y, training=training)
        gate: Tensor = ops.cast(self.progress >= self.latent_start, "float32") if training else 1.0
        return Fork(lambda z: self.decoder((y, gate * z), training=training), prior)

    def _posterior(self, x: Tensor, training: bool) -> Distribution:
        return self.encoder(x, training=training)
