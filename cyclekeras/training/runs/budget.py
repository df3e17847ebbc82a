"""How long a run may train."""

import dataclasses
import math
import time

from cyclekeras.errors import InputError


@dataclasses.dataclass(frozen=True)
class Budget:
    """How long to train: exactly one of epochs, steps and minutes.

    Attributes:
        started: The `time.monotonic()` from which the minutes count.

    Example:
        >>> ck.training.Budget(minutes=20).limit
        {'minutes': 20}
    """

    epochs: int | None = None
    steps: int | None = None
    minutes: float | None = None
    started: float = dataclasses.field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if len(self.limit) != 1 or not all(0 < value < math.inf for value in self.limit.values()):
            raise InputError("give one positive value of --epochs, --steps or --minutes")

    @property
    def limit(self) -> dict[str, float]:
        """The one limit that is set, by name."""
        limits = {"epochs": self.epochs, "steps": self.steps, "minutes": self.minutes}
        return {name: value for name, value in limits.items() if value is not None}
