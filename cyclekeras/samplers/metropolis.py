"""Metropolis-adjusted Langevin dynamics."""

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, vjp
from cyclekeras.backend.noise import draw, normal_like, uniform_like
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.samplers.driver import Kernel, State, event_axes


def metropolis_x(
    decoder: ConditionalFunction, encoder: ConditionalFunction, step_size: float
) -> Kernel:
    """The Metropolis-adjusted Langevin (MALA) kernel in data space, for `run_chains`.

    It proposes x' as `langevin_x` does, with density g(x'|x), and accepts it with probability

        min(1, r(x') g(x|x') / (r(x) g(x'|x))),  where  r(x) = p(x|z) / q(z|x)

    For compatible conditionals it is exact at any step size. A flow encoder has to be inverted
    at the proposal, so a step costs several of `langevin_x`.

    Example:
        Exact samples keep their variance of 2, where this step of `langevin_x` would make it 4:

        >>> p = ck.layers.Gaussian(scale=1.0)  # z ~ N(0, 1) and x = z + N(0, 1), so x ~ N(0, 2)
        >>> q = ck.layers.Gaussian(keras.layers.Rescaling(0.5), scale=0.5**0.5)
        >>> x = np.random.default_rng(0).normal(0, 2**0.5, (50_000, 1)).astype("float32")
        >>> kernel = ck.samplers.metropolis_x(p, q, step_size=2.0)
        >>> chains = ck.samplers.run_chains(kernel, ck.samplers.State(x, x), steps=1, seed=0)
        >>> round(float(ops.var(chains.x)), 1)
        2.0
    """

    def step(state: State, seed: Seed) -> tuple[State, Tensor]:
        z_seed, noise_seed, accept_seed, next_seed = split_seed(seed, 4)
        z = ops.stop_gradient(draw(encoder(state.x), z_seed))
        likelihood = decoder(z)

        def log_target_and_mean(x: Tensor) -> tuple[Tensor, Tensor]:
            """The unnormalised log p(x), and the mean of the proposal from x."""
            value, pull_back = vjp(lambda x: likelihood.log_prob(x) - encoder(x).log_prob(z), x)
            return value, x + step_size * pull_back(ops.ones_like(value))[0]

        current, forward_mean = log_target_and_mean(state.x)
        x = forward_mean + (2 * step_size) ** 0.5 * normal_like(forward_mean, noise_seed)
        proposed, reverse_mean = log_target_and_mean(x)
        squares = ops.square(x - forward_mean) - ops.square(state.x - reverse_mean)
        log_ratio = proposed - current + ops.sum(squares, event_axes(x)) / (4 * step_size)
        accepts = ops.log(uniform_like(log_ratio, accept_seed)) < log_ratio
        # The z above would be biased towards the places that chains leave most readily.
        return State(x, draw(encoder(x), next_seed)), accepts

    return step
