"""Unadjusted Langevin dynamics on either marginal.

For compatible conditionals p(x) is proportional to p(x|z) / q(z|x) at any z, and p(z) to the
inverse ratio at any x. The other variable is drawn afresh at each step, so that the ratio is only
used where the conditionals were trained.
"""

from keras import ops

from cyclekeras.backend import Seed, Tensor, grad, split_seed, vjp
from cyclekeras.backend.noise import draw, normal_like
from cyclekeras.conditionals.protocol import ConditionalFunction, Flow
from cyclekeras.samplers.driver import Kernel, State


def langevin_x(
    decoder: ConditionalFunction, encoder: ConditionalFunction, step_size: float
) -> Kernel:
    """The unadjusted Langevin kernel in data space, for `run_chains`.

        z ~ q(z|x)
        x += step_size d/dx log(p(x|z) / q(z|x)) + sqrt(2 step_size) N(0, I)

    For compatible conditionals that gradient is the score of p(x), whatever z is. This is the
    sampler that Liu et al. (2021, arXiv:2106.15962) call SGLD. Its bias grows with the step size.

    Example:
        The score of N(0, 2) at 2 is -1:

        >>> p = ck.layers.Gaussian(scale=1.0)  # z ~ N(0, 1) and x = z + N(0, 1), so x ~ N(0, 2)
        >>> q = ck.layers.Gaussian(keras.layers.Rescaling(0.5), scale=0.5**0.5)
        >>> start = ck.samplers.State(*np.full((2, 20_000, 1), 2, "float32"))
        >>> kernel = ck.samplers.langevin_x(p, q, step_size=0.5)
        >>> round(float(ops.mean(ck.samplers.run_chains(kernel, start, steps=1, seed=0).x)), 1)
        1.5
    """

    def step(state: State, seed: Seed) -> tuple[State, bool]:
        z_seed, noise_seed = split_seed(seed)
        (z, log_q), pull_back = vjp(lambda x: _sample_with_surrogate(encoder, x, z_seed), state.x)
        (encoder_score,) = pull_back((ops.zeros_like(z), ops.ones_like(log_q)))
        score = grad(decoder(z).log_prob)(state.x) - encoder_score
        return State(_langevin_step(state.x, score, step_size, noise_seed), z), True

    return step


def langevin_z(
    decoder: ConditionalFunction, encoder: ConditionalFunction, step_size: float
) -> Kernel:
    """The unadjusted Langevin kernel in latent space, for `run_chains`.

        z += step_size d/dz log(q(z|x) / p(x|z)) + sqrt(2 step_size) N(0, I)
        x ~ p(x|z)

    For compatible conditionals that gradient is the score of the implied prior p(z), whatever x
    is. Liu et al. (2021, arXiv:2106.15962) sample their two-dimensional data this way.

    Example:
        The score of N(0, 1) at 2 is -2:

        >>> p = ck.layers.Gaussian(scale=1.0)  # z ~ N(0, 1) and x = z + N(0, 1), so x ~ N(0, 2)
        >>> q = ck.layers.Gaussian(keras.layers.Rescaling(0.5), scale=0.5**0.5)
        >>> start = ck.samplers.State(*np.full((2, 20_000, 1), 2, "float32"))
        >>> kernel = ck.samplers.langevin_z(p, q, step_size=0.5)
        >>> round(float(ops.mean(ck.samplers.run_chains(kernel, start, steps=1, seed=0).z)), 1)
        1.0
    """

    def step(state: State, seed: Seed) -> tuple[State, bool]:
        noise_seed, x_seed = split_seed(seed)
        posterior = encoder(state.x)
        if isinstance(posterior, Flow):
            encoder_score = posterior.score(posterior.inverse(state.z))
        else:
            encoder_score = grad(posterior.log_prob)(state.z)
        score = encoder_score - grad(lambda z: decoder(z).log_prob(state.x))(state.z)
        z = _langevin_step(state.z, score, step_size, noise_seed)
        return State(draw(decoder(z), x_seed), z), True

    return step


def _langevin_step(value: Tensor, score: Tensor, step_size: float, seed: Seed) -> Tensor:
    return value + step_size * score + (2 * step_size) ** 0.5 * normal_like(value, seed)


def _sample_with_surrogate(
    encoder: ConditionalFunction, x: Tensor, seed: Seed
) -> tuple[Tensor, Tensor]:
    """A draw z, and a surrogate whose gradient in x is that of log q(z|x) at fixed z."""
    posterior = encoder(x)
    if not isinstance(posterior, Flow):
        z = ops.stop_gradient(draw(posterior, seed))
        return z, posterior.log_prob(z)
    # At fixed noise z moves with x. Subtracting that path's gradient avoids the inverse.
    noise = posterior.noise(seed)
    z, log_q = posterior.forward(noise)
    score = ops.stop_gradient(posterior.score(noise))
    return ops.stop_gradient(z), log_q - ops.sum(score * z, axis=-1)
