"""What objectives, samplers and decoders ask of a conditional."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from cyclekeras.backend import Distribution, Seed, Tensor

type ConditionalFunction = Callable[[Tensor], Distribution]


@runtime_checkable
class Flow(Protocol):
    """A distribution z = T(e) of Gaussian noise e, whose score needs no inverse of T."""

    def noise(self, seed: Seed, *draws: int) -> Tensor: ...
    def forward(self, noise: Tensor) -> tuple[Tensor, Tensor]: ...
    def inverse(self, z: Tensor) -> Tensor: ...
    def score(self, noise: Tensor) -> Tensor: ...
