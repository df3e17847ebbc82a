"""A choice of kernel and its settings, in a form that a model can save."""

import dataclasses

from keras import ops

from cyclekeras.backend import Configurable, Seed, Tensor, grad, register, split_seed
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.errors import InputError
from cyclekeras.samplers.driver import Chains, State, run_chains
from cyclekeras.samplers.gibbs import gibbs
from cyclekeras.samplers.langevin import langevin_x, langevin_z
from cyclekeras.samplers.metropolis import metropolis_x

METHODS = {
    "gibbs": lambda decoder, encoder, step_size: gibbs(decoder, encoder),
    "langevin_x": langevin_x,
    "langevin_z": langevin_z,
    "metropolis_x": metropolis_x,
}
STARTS = ("mixture", "noise")
_STEP_OVER_VARIANCE = 0.08


@register
@dataclasses.dataclass(frozen=True)
class Sampler(Configurable):
    """How a model draws samples: a kernel and its settings, saved with the model.

    Attributes:
        method: "gibbs", "langevin_x", "langevin_z" or "metropolis_x".
        steps: The length of each chain. With 0, a sample is its decoded start.
        step_size: In squared units of the variable that moves. With 0 it is fitted to the
            conditionals' width. Gibbs sampling has none.
        start: Where z starts: the model's fitted "mixture", or standard normal "noise".

    Example:
        Two Gibbs sweeps take the mean of x from 4 to 1:

        >>> p = ck.layers.Gaussian(scale=1.0)  # z ~ N(0, 1) and x = z + N(0, 1), so x ~ N(0, 2)
        >>> q = ck.layers.Gaussian(keras.layers.Rescaling(0.5), scale=0.5**0.5)
        >>> start = ck.samplers.State(*np.full((2, 20_000, 1), 4, "float32"))
        >>> chains = ck.samplers.Sampler("gibbs", steps=2).run(p, q, start, seed=0)
        >>> round(float(ops.mean(chains.x)), 1)
        1.0
    """

    method: str = "langevin_z"
    steps: int = 0
    step_size: float = 3e-5
    start: str = "mixture"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"no sampler {self.method!r}; choose from {', '.join(METHODS)}")
        if self.start not in STARTS:
            raise InputError(f"no start {self.start!r}; choose from {', '.join(STARTS)}")
        if self.steps < 0 or not self.step_size >= 0:
            raise InputError("a sampler needs 0 or more steps, and a step size of 0 or more")

    def run(
        self,
        decoder: ConditionalFunction,
        encoder: ConditionalFunction,
        start: State,
        seed: Seed,
        step_size: Tensor | None = None,
    ) -> Chains:
        """Without a `step_size`, here or of its own, it takes the one that suits the start."""
        if step_size is None:
            step_size = self.suited_step_size(decoder, encoder, start.z)
        kernel = METHODS[self.method](decoder, encoder, step_size)
        return run_chains(kernel, start, self.steps, seed)

    @property
    def fits_step_size(self) -> bool:
        return bool(self.steps and not self.step_size and self.method != "gibbs")

    def suited_step_size(
        self, decoder: ConditionalFunction, encoder: ConditionalFunction, z: Tensor
    ) -> Tensor:
        """Its own, or a share of the variance that the moving variable has, given the other.

        That variance is taken as one over the mean squared score, around these codes.
        """
        if not self.fits_step_size:
            return self.step_size
        x_seed, z_seed = split_seed(0)
        moving = decoder(ops.convert_to_tensor(z))
        value = moving.sample(seed=x_seed)
        if self.method == "langevin_z":
            value = (moving := encoder(value)).sample(seed=z_seed)
        return _STEP_OVER_VARIANCE / ops.mean(ops.square(grad(moving.log_prob)(value)))
