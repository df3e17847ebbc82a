"""The loop that every sampler runs in."""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed, split_seed, while_loop


class State(NamedTuple):
    """The position of a batch of chains: x and z, with a row for each chain.

    Example:
        >>> state = ck.samplers.State(x=np.zeros((100, 784)), z=np.zeros((100, 8)))
        >>> state.z.shape
        (100, 8)
    """

    x: Tensor
    z: Tensor


Kernel = Callable[[State, Seed], tuple[State, Tensor | bool]]
"""One step: the proposed state, and whether each chain accepts it."""


class Chains(NamedTuple):
    """The last x and z of each chain, with a value of each diagnostic for each chain.

    Attributes:
        accepted: The acceptance rate.
        not_finite: The share of proposals that were rejected for a NaN or an infinity.
        travel: The root mean square change of x from the start.

    Example:
        A kernel that proposes x + 1, which only chains below 2 accept:

        >>> kernel = lambda state, seed: (state._replace(x=state.x + 1), state.x[:, 0] < 2)
        >>> start = ck.samplers.State(x=ops.array([[0.0], [1.0]]), z=ops.zeros((2, 1)))
        >>> chains = ck.samplers.run_chains(kernel, start, steps=4, seed=0)
        >>> np.array(chains.accepted).tolist(), np.array(chains.travel).tolist()
        ([0.5, 0.25], [2.0, 1.0])
    """

    x: Tensor
    z: Tensor
    accepted: Tensor
    not_finite: Tensor
    travel: Tensor


def run_chains(kernel: Kernel, start: State, steps: int, seed: Seed | int) -> Chains:
    """Runs a batch of Markov chains for `steps` steps, in one loop of the backend.

    Args:
        kernel: Maps a state and a seed to a proposal, and to whether each chain accepts it. A
            proposal that is not finite is always rejected, for its own chain alone.
        start: Where the chains begin.

    Example:
        >>> double = lambda state, seed: (state._replace(x=2 * state.x), True)
        >>> start = ck.samplers.State(x=ops.ones((1, 1)), z=ops.ones((1, 1)))
        >>> float(ck.samplers.run_chains(double, start, steps=5, seed=0).x[0, 0])
        32.0
    """
    start = State(*map(ops.convert_to_tensor, start))

    def step(carry: Any) -> Any:
        index, seed, state, accepted, not_finite = carry
        seed, step_seed = split_seed(seed)
        proposal, accept = kernel(state, step_seed)
        finite = ops.logical_and(*(ops.all(ops.isfinite(x), event_axes(x)) for x in proposal))
        accept = ops.logical_and(finite, accept)
        state = State(*(_select(accept, *pair) for pair in zip(proposal, state, strict=True)))
        accepted += ops.cast(accept, "float32")
        return index + 1, seed, state, accepted, not_finite + 1 - ops.cast(finite, "float32")

    zeros = ops.zeros((ops.shape(start.x)[0],), "float32")
    carry = ops.zeros((), "int32"), as_seed(seed), start, zeros, zeros
    if steps:
        carry = while_loop(lambda carry: carry[0] < steps, step, carry)
    _, _, (x, z), accepted, not_finite = carry
    travel = ops.sqrt(ops.mean(ops.square(x - start.x), event_axes(x)))
    return Chains(x, z, accepted / max(steps, 1), not_finite / max(steps, 1), travel)


def event_axes(batch: Tensor) -> list[int]:
    """Every axis but the first."""
    return list(range(1, ops.ndim(batch)))


def _select(accept: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return ops.where(ops.reshape(accept, [-1] + [1] * (ops.ndim(new) - 1)), new, old)
