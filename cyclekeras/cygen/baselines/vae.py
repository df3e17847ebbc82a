"""The variational autoencoder."""

from collections.abc import Mapping
from typing import Any

from cyclekeras.backend import Distribution, Seed, Tensor, register, split_seed
from cyclekeras.conditionals.base import Conditional
from cyclekeras.cygen.base import LatentModel
from cyclekeras.cygen.objectives.elbo import elbo_terms
from cyclekeras.cygen.objectives.occlusion import occlude
from cyclekeras.training.schedule import Schedule, value_at


@register
class VAE(LatentModel):
    """-log p(x|z) + kl_weight KL(q(z|x) || N(0, I)). See `LatentModel` for further arguments.

    Args:
        kl_weight: A number or a `Schedule`.
        draws: How many z to draw for each row.
        occlusion: For images, the mean share that is hidden from the encoder in training. The
            decoder still has to give the whole image.
    """

    term_names: tuple[str, ...] = ("reconstruction", "kl")

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        kl_weight: float | Schedule = 1.0,
        draws: int = 1,
        occlusion: float = 0.0,
        **kwargs: Any,
    ) -> None:
        if draws < 1:
            raise ValueError(f"`draws` must be at least 1, not {draws}.")
        super().__init__(encoder, decoder, **kwargs)
        self.kl_weight = kl_weight
        self.draws = draws
        self.occlusion = occlusion

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        x, labels = self._unpack(data)
        decoder, encoder = self.conditionals(labels, training)
        occlusion_seed, seed = split_seed(seed)

        def posterior(x: Tensor) -> Distribution:
            hides = training and self.occlusion > 0
            return encoder(occlude(x, self.occlusion, occlusion_seed) if hides else x)

        reconstruction, kl = elbo_terms(decoder, posterior, x, seed, self.draws)
        return {"reconstruction": reconstruction, "kl": kl}

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {"kl": value_at(self.kl_weight, progress)}
