"""Unadjusted Langevin dynamics on either marginal.

For compatible conditionals p(x) is proportional to p(x|z) / q(z|x) at any z, and p(z) to the
inverse ratio at any x. The other variable is drawn afresh at each step, so that the ratio is only
used where the conditionals were trained.
"""

import math

from keras import ops

from cyclekeras.backend import Seed, Tensor, grad, split_seed, vjp
from cyclekeras.backend.noise import draw, normal_like
from cyclekeras.conditionals.protocol import ConditionalFunction, Flow
from cyclekeras.samplers.driver import Kernel, State


def langevin_x(
    decoder: ConditionalFunction, encoder: ConditionalFunction, step_size: float
) -> Kernel:
    """z ~ q(z|x), then x += step_size d/dx log(p / q) + sqrt(2 step_size) noise."""

    def step(state: State, seed: Seed) -> tuple[State, bool]:
        z_seed, move_seed = split_seed(seed)
        (z, log_q), pull_back = vjp(lambda x: _held_draw(encoder, x, z_seed), state.x)
        (of_encoder,) = pull_back((ops.zeros_like(z), ops.ones_like(log_q)))
        score = grad(decoder(z).log_prob)(state.x) - of_encoder
        return State(_move(state.x, score, step_size, move_seed), z), True

    return step


def langevin_z(
    decoder: ConditionalFunction, encoder: ConditionalFunction, step_size: float
) -> Kernel:
    """z += step_size d/dz log(q / p) + sqrt(2 step_size) noise, then x ~ p(x|z)."""

    def step(state: State, seed: Seed) -> tuple[State, bool]:
        move_seed, x_seed = split_seed(seed)
        posterior = encoder(state.x)
        if isinstance(posterior, Flow):
            of_encoder = posterior.score(posterior.inverse(state.z))
        else:
            of_encoder = grad(posterior.log_prob)(state.z)
        score = of_encoder - grad(lambda z: decoder(z).log_prob(state.x))(state.z)
        z = _move(state.z, score, step_size, move_seed)
        return State(draw(decoder(z), x_seed), z), True

    return step


def _move(value: Tensor, score: Tensor, step_size: float, seed: Seed) -> Tensor:
    return value + step_size * score + math.sqrt(2 * step_size) * normal_like(value, seed)


def _held_draw(encoder: ConditionalFunction, x: Tensor, seed: Seed) -> tuple[Tensor, Tensor]:
    """A draw z, and a value with the gradient in x of log q(z|x) while z is held still."""
    posterior = encoder(x)
    if not isinstance(posterior, Flow):
        z = ops.stop_gradient(draw(posterior, seed))
        return z, posterior.log_prob(z)
    # With the noise held instead, z moves; its share is taken out, which spares the inverse.
    noise = posterior.noise(seed)
    z, log_q = posterior.forward(noise)
    score = ops.stop_gradient(posterior.score(noise))
    return ops.stop_gradient(z), log_q - ops.sum(score * z, axis=-1)
