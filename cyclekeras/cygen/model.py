"""CyGen: a generative model of two conditionals and no prior (Liu et al. 2021)."""

from collections.abc import Mapping
from typing import Any, override

from cyclekeras.backend import Tensor, register
from cyclekeras.conditionals.base import Conditional
from cyclekeras.cygen.base import PRETRAINING, LatentModel
from cyclekeras.cygen.objectives.compatibility import FORMS, Form
from cyclekeras.cygen.terms import (
    Batch,
    Terms,
    cygen_terms,
)
from cyclekeras.samplers import Sampler
from cyclekeras.training.schedule import Schedule, value_at


@register
class CyGen(LatentModel):
    """Fits an encoder and a decoder to the data, and makes them conditionals of one joint.

        reconstruction = log mean over z ~ q(z|x) of 1 / p(x|z)
        compatibility  = || d2/dx dz log(p(x|z) / q(z|x)) ||^2

    These are the likelihood and the compatibility loss of Liu et al., *On the Generative Utility of
    Cyclic Conditionals*. With `pretraining` it is their CyGen(PT). See `LatentModel` for further
    arguments.

    Args:
        compatibility_weight: A number or a `Schedule`.
        form: How to compute the compatibility loss; see `compatibility_loss`.
        keep_kl: Keep the VAE's KL term after pretraining. It reaches only the encoder, whose codes
            it holds near a standard normal. Without it they spread, and the chain slows down.

    Example:
        >>> x, _ = ck.data.pinwheel(16)
        >>> encoder, decoder = ck.layers.Gaussian(units=2), ck.layers.Gaussian(units=2, scale=0.1)
        >>> model = ck.models.CyGen(encoder, decoder, draws=2)
        >>> model.compile("adam", run_eagerly=True)
        >>> sorted(model.fit(x, batch_size=8, verbose=0).history)
        ['compatibility', 'kl', 'loss', 'reconstruction']
    """

    term_names = ("reconstruction", "kl", "compatibility")
    default_sampler = Sampler(steps=100)

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        compatibility_weight: float | Schedule = 2e-2,
        form: Form = "base_noise",
        draws: int = 8,
        pretraining: float = PRETRAINING,
        keep_kl: bool = False,
        **kwargs: Any,
    ) -> None:
        if form not in FORMS:
            raise ValueError(f"The form must be one of {', '.join(FORMS)}, not {form!r}.")
        super().__init__(encoder, decoder, draws=draws, pretraining=pretraining, **kwargs)
        self.compatibility_weight = compatibility_weight
        self.form = form
        self.keep_kl = keep_kl

    @override
    def own_terms(self, batch: Batch) -> Terms:
        return cygen_terms(batch, self.draws, self.form, self.keep_kl)

    @override
    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        weight = value_at(self.compatibility_weight, progress)
        return {**super().term_weights(progress), "compatibility": weight}
