"""Metropolis-adjusted Langevin dynamics."""

import math

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, tfp
from cyclekeras.objectives.compatibility import ConditionalFunction
from cyclekeras.samplers.driver import Kernel, State


def metropolis_x(
    decoder: ConditionalFunction, encoder: ConditionalFunction, step_size: float
) -> Kernel:
    """The proposal of `langevin_x`, accepted or rejected by the ratio p(x|z) / q(z|x).

    For compatible conditionals it is exact at any step size. A flow encoder has to be inverted
    at the proposal, so a step costs several of `langevin_x`.
    """

    def step(state: State, seed: Seed) -> tuple[State, Tensor]:
        z_seed, move_seed, next_seed = split_seed(seed, 3)
        z = ops.stop_gradient(encoder(state.x).sample(seed=z_seed))
        likelihood = decoder(z)
        # One leapfrog step is a Langevin step.
        kernel = tfp.mcmc.HamiltonianMonteCarlo(
            lambda x: likelihood.log_prob(x) - encoder(x).log_prob(z),
            step_size=math.sqrt(2 * step_size),
            num_leapfrog_steps=1,
        )
        _, results = kernel.one_step(state.x, kernel.bootstrap_results(state.x), seed=move_seed)
        # The z above would be biased towards the places that chains leave most readily.
        x = results.proposed_state
        return State(x, encoder(x).sample(seed=next_seed)), results.is_accepted

    return step
