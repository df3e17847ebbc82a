"""The loss terms of CyGen and its baselines, each a function of two conditionals and a batch."""

from typing import NamedTuple

import keras
from keras import ops

from cyclekeras.backend import Distribution, Seed, Tensor, split_seed, vjp
from cyclekeras.backend.noise import normal_like
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen.objectives.compatibility import Form, compatibility
from cyclekeras.cygen.objectives.elbo import elbo_terms, log_prior
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs, optimistic_log_likelihood
from cyclekeras.cygen.objectives.occlusion import occlude
from cyclekeras.samplers import State, run_chains
from cyclekeras.samplers.driver import Kernel

type Terms = dict[str, Tensor]


class Batch(NamedTuple):
    """Rows on the unit scale, with the conditionals for their classes."""

    x: Tensor
    labels: Tensor
    decoder: ConditionalFunction
    encoder: ConditionalFunction
    seed: Seed
    training: bool


def vae_terms(batch: Batch, draws: int, occlusion: float) -> Terms:
    occlusion_seed, seed = split_seed(batch.seed)

    def posterior(x: Tensor) -> Distribution:
        hides = batch.training and occlusion > 0
        return batch.encoder(occlude(x, occlusion, occlusion_seed) if hides else x)

    reconstruction, kl = elbo_terms(batch.decoder, posterior, batch.x, seed, draws)
    return {"reconstruction": reconstruction, "kl": kl}


def cygen_terms(batch: Batch, draws: int, form: Form, keep_kl: bool) -> Terms:
    first_seed, further_seed = split_seed(batch.seed)
    first = compatibility(batch.decoder, batch.encoder, batch.x, first_seed, form)
    log_probs = first.log_likelihood[None]
    if draws > 1:
        z = first.posterior.sample(draws - 1, seed=further_seed)
        log_probs = ops.concatenate([log_probs, decoded_log_probs(batch.decoder, batch.x, z)])
    terms = {"reconstruction": -optimistic_log_likelihood(log_probs), "compatibility": first.loss}
    if keep_kl:
        terms["kl"] = first.posterior.log_prob(first.z) - log_prior(first.z)
    return terms


def dae_terms(batch: Batch, draws: int) -> Terms:
    z = batch.encoder(batch.x).sample(draws, seed=batch.seed)
    return {"reconstruction": -ops.mean(decoded_log_probs(batch.decoder, batch.x, z), axis=0)}


def adversarial_terms(
    batch: Batch, discriminator: keras.Layer, kernel: Kernel | None = None, steps: int = 0
) -> Terms:
    """Encoded data against decoded noise, which first takes `steps` steps of the kernel."""
    code_seed, noise_seed, start_seed, chain_seed, x_seed = split_seed(batch.seed, 5)
    code = batch.encoder(batch.x).sample(seed=code_seed)
    z = normal_like(code, noise_seed)
    if kernel and steps:
        start = State(batch.decoder(z).sample(seed=start_seed), z)
        z = ops.stop_gradient(run_chains(kernel, start, steps, chain_seed).z)
    real = _judge(discriminator, State(batch.x, code), 1, batch.training)
    made = _judge(discriminator, State(batch.decoder(z).sample(seed=x_seed), z), -1, batch.training)
    return {"discriminator": real[0] + made[0], "generator": real[1] + made[1]}


def _judge(
    discriminator: keras.Layer, pair: State, side: int, training: bool
) -> tuple[Tensor, Tensor]:
    """The two players' losses on one side's pairs. Each has a gradient for its player only."""

    def margins(*pair: Tensor) -> Tensor:
        logits = discriminator(list(pair), training=training)
        return side * ops.reshape(ops.cast(logits, "float32"), (-1,))

    held = [ops.stop_gradient(part) for part in pair]
    margin, pull_back = vjp(margins, *held)
    fooling = ops.stop_gradient(ops.softplus(margin))
    for part, value, gradient in zip(pair, held, pull_back(ops.sigmoid(margin)), strict=True):
        # Zero in value; it hands the part its gradient, past the discriminator's weights.
        link = ops.stop_gradient(gradient) * (part - value)
        fooling += ops.sum(link, axis=list(range(1, ops.ndim(link))))
    return ops.softplus(-margin), fooling
