"""The variational autoencoder."""

from typing import override

from cyclekeras.backend import register
from cyclekeras.cygen.base import LatentModel
from cyclekeras.cygen.terms import Batch, Terms, vae_terms


@register
class VAE(LatentModel):
    """-log p(x|z) + kl_weight KL(q(z|x) || N(0, I)) (Kingma and Welling 2014).

    A baseline of the CyGen paper. See `LatentModel` for the arguments.

    Example:
        >>> x, _ = ck.data.pinwheel(16)
        >>> encoder, decoder = ck.layers.Gaussian(units=2), ck.layers.Gaussian(units=2, scale=0.1)
        >>> model = ck.models.VAE(encoder, decoder)
        >>> model.compile("adam", run_eagerly=True)
        >>> sorted(model.fit(x, batch_size=8, verbose=0).history)
        ['kl', 'loss', 'reconstruction']
    """

    term_names: tuple[str, ...] = ("reconstruction", "kl")
    derived_arguments = ("pretraining",)

    @override
    def own_terms(self, batch: Batch) -> Terms:
        return vae_terms(batch, self.draws, self.occlusion)
