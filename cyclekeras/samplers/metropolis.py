"""Metropolis-adjusted Langevin dynamics."""

import math

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, vjp
from cyclekeras.backend.noise import draw, normal_like, uniform_like
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.samplers.driver import Kernel, State


def metropolis_x(
    decoder: ConditionalFunction, encoder: ConditionalFunction, step_size: float
) -> Kernel:
    """The proposal of `langevin_x`, accepted or rejected by the ratio p(x|z) / q(z|x).

    For compatible conditionals it is exact at any step size. A flow encoder has to be inverted
    at the proposal, so a step costs several of `langevin_x`.
    """

    def step(state: State, seed: Seed) -> tuple[State, Tensor]:
        z_seed, move_seed, accept_seed, next_seed = split_seed(seed, 4)
        z = ops.stop_gradient(draw(encoder(state.x), z_seed))
        likelihood = decoder(z)

        def log_ratio_and_drift(x: Tensor) -> tuple[Tensor, Tensor]:
            value, pull_back = vjp(lambda x: likelihood.log_prob(x) - encoder(x).log_prob(z), x)
            return value, x + step_size * pull_back(ops.ones_like(value))[0]

        before, ahead = log_ratio_and_drift(state.x)
        x = ahead + math.sqrt(2 * step_size) * normal_like(ahead, move_seed)
        after, back = log_ratio_and_drift(x)
        there_less_back = ops.square(x - ahead) - ops.square(state.x - back)
        odds = after - before + ops.sum(there_less_back, [*range(1, ops.ndim(x))]) / (4 * step_size)
        accepts = ops.log(uniform_like(odds, accept_seed)) < odds
        # The z above would be biased towards the places that chains leave most readily.
        return State(x, draw(encoder(x), next_seed)), accepts

    return step
