"""Gibbs sampling."""

from cyclekeras.backend import Seed, split_seed
from cyclekeras.backend.noise import draw
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.samplers.driver import Kernel, State


def gibbs(decoder: ConditionalFunction, encoder: ConditionalFunction) -> Kernel:
    """z ~ q(z|x), then x ~ p(x|z). It needs no gradient, so x and z may be discrete."""

    def step(state: State, seed: Seed) -> tuple[State, bool]:
        z_seed, x_seed = split_seed(seed)
        z = draw(encoder(state.x), z_seed)
        return State(draw(decoder(z), x_seed), z), True

    return step
