"""What objectives, samplers and decoders ask of a conditional."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from cyclekeras.backend import Distribution, Seed, Tensor

type ConditionalFunction = Callable[[Tensor], Distribution]


class Density(Protocol):
    """A distribution with a row for each input: over tensors, or over texts or graphs."""

    def sample(self, *, seed: Seed) -> Any: ...
    def mode(self) -> Any: ...
    def log_prob(self, value: Any, /) -> Tensor: ...


def conditional[Method: Callable[..., Density]](method: Method) -> Method:
    """Marks the method that makes a layer a conditional, so that mypy checks what it returns."""
    return method


@runtime_checkable
class Flow(Protocol):
    """A distribution z = T(e) of Gaussian noise e, whose score needs no inverse of T."""

    def noise(self, seed: Seed, *draws: int) -> Tensor: ...
    def forward(self, noise: Tensor) -> tuple[Tensor, Tensor]: ...
    def inverse(self, z: Tensor) -> Tensor: ...
    def score(self, noise: Tensor) -> Tensor: ...
