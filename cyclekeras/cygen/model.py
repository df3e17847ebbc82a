"""CyGen: a generative model of two conditionals and no prior (Liu et al. 2021)."""

from collections.abc import Mapping
from typing import Any

from keras import ops

from cyclekeras.backend import Seed, Tensor, register, split_seed
from cyclekeras.conditionals.base import Conditional
from cyclekeras.cygen.objectives.compatibility import (
    FORMS,
    ConditionalFunction,
    Form,
    compatibility,
)
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs, optimistic_log_likelihood
from cyclekeras.cygen.prior_free import PriorFree
from cyclekeras.samplers import Sampler
from cyclekeras.training.schedule import Schedule, value_at


@register
class CyGen(PriorFree):
    """log mean(1 / p(x|z)) over draws of q(z|x), plus the weighted compatibility loss.

    The first term is reported as `reconstruction`, which it is with one draw. See `PriorFree`,
    `VAE` and `LatentModel` for further arguments.

    Args:
        compatibility_weight: A number or a `Schedule`.
        form: How to compute the compatibility loss; see `compatibility_loss`.
    """

    term_names = ("reconstruction", "kl", "compatibility")
    default_sampler = Sampler("langevin_z", steps=100)

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        compatibility_weight: float | Schedule = 1e-3,
        form: Form = "base_noise",
        draws: int = 16,
        **kwargs: Any,
    ) -> None:
        if form not in FORMS:
            raise ValueError(f"The form must be one of {', '.join(FORMS)}, not {form!r}.")
        super().__init__(encoder, decoder, draws=draws, **kwargs)
        self.compatibility_weight = compatibility_weight
        self.form = form

    def prior_free_terms(
        self, decoder: ConditionalFunction, encoder: ConditionalFunction, x: Tensor, seed: Seed
    ) -> dict[str, Tensor]:
        first_seed, further_seed = split_seed(seed)
        first = compatibility(decoder, encoder, x, first_seed, self.form)
        log_probs = first.log_likelihood[None]
        if self.draws > 1:
            z = first.posterior.sample(self.draws - 1, seed=further_seed)
            log_probs = ops.concatenate([log_probs, decoded_log_probs(decoder, x, z)])
        return {
            "reconstruction": -optimistic_log_likelihood(log_probs),
            "compatibility": first.loss,
        }

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        weight = value_at(self.compatibility_weight, progress)
        return {**super().term_weights(progress), "compatibility": weight}
