"""The denoising autoencoder, with a learned corruption q(z|x)."""

from keras import ops

from cyclekeras.backend import Seed, Tensor, register
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs
from cyclekeras.cygen.prior_free import PriorFree
from cyclekeras.samplers import Sampler


@register
class DAE(PriorFree):
    """-log p(x|z) alone. Nothing stops q(z|x) from shrinking to a point, and it does.

    See `PriorFree`, `VAE` and `LatentModel` for the arguments.
    """

    default_sampler = Sampler("gibbs", steps=10)

    def prior_free_terms(
        self, decoder: ConditionalFunction, encoder: ConditionalFunction, x: Tensor, seed: Seed
    ) -> dict[str, Tensor]:
        z = encoder(x).sample(self.draws, seed=seed)
        return {"reconstruction": -ops.mean(decoded_log_probs(decoder, x, z), axis=0)}
