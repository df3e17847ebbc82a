"""The two terms of a variational autoencoder with a standard normal prior."""

from keras import ops

from cyclekeras.backend import Seed, Tensor, tfd
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs


def elbo_terms(
    decoder: ConditionalFunction,
    encoder: ConditionalFunction,
    x: Tensor,
    seed: Seed,
    draws: int = 1,
) -> tuple[Tensor, Tensor]:
    """-log p(x|z) and KL(q(z|x) || N(0, I)) for each row, both as means over draws of z."""
    z, log_q = encoder(x).experimental_sample_and_log_prob(draws, seed=seed)
    log_prior = ops.sum(tfd.Normal(0.0, 1.0).log_prob(z), axis=-1)
    return -ops.mean(decoded_log_probs(decoder, x, z), axis=0), ops.mean(log_q - log_prior, axis=0)
