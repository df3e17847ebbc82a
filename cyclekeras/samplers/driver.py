"""The loop that every sampler runs in."""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from cyclekeras.backend import Seed, Tensor, as_seed, split_seed, while_loop


class State(NamedTuple):
    """Where the chains are: a row each."""

    x: Tensor
    z: Tensor


Kernel = Callable[[State, Seed], tuple[State, Tensor | bool]]
"""One step: the proposed state, and whether each chain accepts it."""


class Chains(NamedTuple):
    """The last state of each chain, and how it got there.

    Attributes:
        accepted: The share of its steps that the chain took.
        not_finite: The share that it left out because they gave NaN or infinity.
        travel: The root mean square change of x from the start.
    """

    x: Tensor
    z: Tensor
    accepted: Tensor
    not_finite: Tensor
    travel: Tensor


def run_chains(kernel: Kernel, start: State, steps: int, seed: Seed | int) -> Chains:
    """Takes `steps` steps in one loop of the backend. A step that is not finite is rejected."""
    start = State(*map(ops.convert_to_tensor, start))

    def advance(carried: Any) -> Any:
        done, seed, state, accepted, not_finite = carried
        seed, step_seed = split_seed(seed)
        proposal, accepts = kernel(state, step_seed)
        finite = ops.logical_and(*(ops.all(ops.isfinite(x), _event_axes(x)) for x in proposal))
        moves = ops.logical_and(finite, accepts)
        state = State(*(_choose(moves, *both) for both in zip(proposal, state, strict=True)))
        accepted += ops.cast(moves, "float32")
        return done + 1, seed, state, accepted, not_finite + 1 - ops.cast(finite, "float32")

    zeros = ops.zeros((ops.shape(start.x)[0],), "float32")
    carried = ops.zeros((), "int32"), as_seed(seed), start, zeros, zeros
    if steps:
        carried = while_loop(lambda carried: carried[0] < steps, advance, carried)
    _, _, (x, z), accepted, not_finite = carried
    travel = ops.sqrt(ops.mean(ops.square(x - start.x), _event_axes(x)))
    return Chains(x, z, accepted / max(steps, 1), not_finite / max(steps, 1), travel)


def _event_axes(rows: Tensor) -> list[int]:
    return list(range(1, ops.ndim(rows)))


def _choose(moves: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return ops.where(ops.reshape(moves, [-1] + [1] * (ops.ndim(new) - 1)), new, old)
