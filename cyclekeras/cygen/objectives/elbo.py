"""The two terms of a variational autoencoder with a standard normal prior."""

from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed, tfd
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs


def elbo_terms(
    decoder: ConditionalFunction,
    encoder: ConditionalFunction,
    x: Tensor,
    seed: Seed,
    draws: int = 1,
) -> tuple[Tensor, Tensor]:
    """The two terms of the negative evidence lower bound, for each row of x.

        reconstruction = -E log p(x|z)
        kl = E [log q(z|x) - log N(z; 0, I)]

    Both are means over `draws` of z ~ q(z|x). CyGen(PT) is pretrained on their sum, as a VAE, in
    Liu et al. (2021, arXiv:2106.15962).

    Example:
        With the true posterior the bound is tight: -log N(0; 0, 2) = log(4 pi) / 2.

        >>> p = ck.layers.Gaussian(scale=1.0)  # z ~ N(0, 1) and x = z + N(0, 1), so x ~ N(0, 2)
        >>> q = ck.layers.Gaussian(keras.layers.Rescaling(0.5), scale=0.5**0.5)
        >>> reconstruction, kl = ck.objectives.elbo_terms(p, q, ops.zeros((1, 1)), seed=0)
        >>> round(float(reconstruction[0] + kl[0]), 4)
        1.2655
    """
    z, log_q = encoder(x).experimental_sample_and_log_prob(draws, seed=as_seed(seed))
    kl = ops.mean(log_q - log_prior(z), axis=0)
    return -ops.mean(decoded_log_probs(decoder, x, z), axis=0), kl


def log_prior(z: Tensor) -> Tensor:
    """log N(z; 0, I), over the last axis."""
    return ops.sum(tfd.Normal(0.0, 1.0).log_prob(z), axis=-1)
