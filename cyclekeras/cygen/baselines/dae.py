"""The denoising autoencoder, with a learned corruption q(z|x)."""

from typing import Any, override

from cyclekeras.backend import register
from cyclekeras.conditionals.base import Conditional
from cyclekeras.cygen.base import PRETRAINING, LatentModel
from cyclekeras.cygen.terms import (
    Batch,
    Terms,
    dae_terms,
)
from cyclekeras.samplers import Sampler


@register
class DAE(LatentModel):
    """-log p(x|z) alone. Nothing stops q(z|x) from shrinking to a point, and it does.

    A baseline of the CyGen paper. See `LatentModel` for the arguments.

    Example:
        >>> x, _ = ck.data.pinwheel(16)
        >>> encoder, decoder = ck.layers.Gaussian(units=2), ck.layers.Gaussian(units=2, scale=0.1)
        >>> model = ck.models.DAE(encoder, decoder)
        >>> model.compile("adam", run_eagerly=True)
        >>> sorted(model.fit(x, batch_size=8, verbose=0).history)
        ['kl', 'loss', 'reconstruction']
    """

    term_names = ("reconstruction", "kl")
    default_sampler = Sampler("gibbs", steps=2)

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        pretraining: float = PRETRAINING,
        **kwargs: Any,
    ) -> None:
        super().__init__(encoder, decoder, pretraining=pretraining, **kwargs)

    @override
    def own_terms(self, batch: Batch) -> Terms:
        return dae_terms(batch, self.draws)
