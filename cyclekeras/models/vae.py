"""The variational autoencoder."""

from collections.abc import Mapping
from typing import Any

from cyclekeras.backend import Seed, Tensor, register
from cyclekeras.layers.conditional import Conditional
from cyclekeras.models.latent_model import LatentModel
from cyclekeras.objectives.elbo import elbo_terms
from cyclekeras.training.schedule import Schedule, value_at


@register
class VAE(LatentModel):
    """-log p(x|z) + kl_weight KL(q(z|x) || N(0, I)). See `LatentModel` for further arguments.

    Args:
        kl_weight: A number or a `Schedule`.
        draws: How many z to draw for each row.
    """

    term_names: tuple[str, ...] = ("reconstruction", "kl")

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        kl_weight: float | Schedule = 1.0,
        draws: int = 1,
        **kwargs: Any,
    ) -> None:
        if draws < 1:
            raise ValueError(f"`draws` must be at least 1, not {draws}.")
        super().__init__(encoder, decoder, **kwargs)
        self.kl_weight = kl_weight
        self.draws = draws

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        x, labels = self._unpack(data)
        reconstruction, kl = elbo_terms(*self.conditionals(labels, training), x, seed, self.draws)
        return {"reconstruction": reconstruction, "kl": kl}

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {"kl": value_at(self.kl_weight, progress)}
