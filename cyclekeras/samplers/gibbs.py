"""Gibbs sampling."""

from cyclekeras.backend import Seed, split_seed
from cyclekeras.backend.noise import draw
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.samplers.driver import Kernel, State


def gibbs(decoder: ConditionalFunction, encoder: ConditionalFunction) -> Kernel:
    """The Gibbs kernel, for `run_chains`.

        z ~ q(z|x),  then  x ~ p(x|z)

    It needs no gradient, so x and z may be discrete. Liu et al. (2021, arXiv:2106.15962) compare
    it with Langevin dynamics, which they find more robust to incompatible conditionals.

    Example:
        Each sweep halves the mean of x:

        >>> p = ck.layers.Gaussian(scale=1.0)  # z ~ N(0, 1) and x = z + N(0, 1), so x ~ N(0, 2)
        >>> q = ck.layers.Gaussian(keras.layers.Rescaling(0.5), scale=0.5**0.5)
        >>> start = ck.samplers.State(*np.full((2, 20_000, 1), 4, "float32"))
        >>> chains = ck.samplers.run_chains(ck.samplers.gibbs(p, q), start, steps=2, seed=0)
        >>> round(float(ops.mean(chains.x)), 1)
        1.0
    """

    def step(state: State, seed: Seed) -> tuple[State, bool]:
        z_seed, x_seed = split_seed(seed)
        z = draw(encoder(state.x), z_seed)
        return State(draw(decoder(z), x_seed), z), True

    return step
