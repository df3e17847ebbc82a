"""The processes that train one model together, and how they come to agree."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cyclekeras.errors import InputError


class Workers(NamedTuple):
    """By default, this process alone. Every worker must make the same calls in the same order.

    Attributes:
        is_chief: Whether this is the one worker that writes files.
        add_up: Sums a float64 array over the workers.
    """

    is_chief: bool = True
    add_up: Callable[[np.ndarray], np.ndarray] = np.asarray

    def any(self, condition: bool) -> bool:
        """Whether the condition holds on at least one worker."""
        return bool(self.add_up(np.array(condition, np.float64)))

    def chiefs(self, values: Any) -> Any:
        """The numbers that the chief passes. The others pass any of the same shape."""
        return self.add_up(np.asarray(values, np.float64) * self.is_chief)

    def ask_chief(self, decide: Callable[[], Any]) -> Any:
        """The JSON value that `decide` gives on the chief. Its refusal is raised everywhere."""
        try:
            outcome = {"answer": decide() if self.is_chief else None}
        except InputError as error:
            outcome = {"refusal": str(error)}
        message = np.frombuffer(json.dumps(outcome).encode(), np.uint8)
        message = self.chiefs(np.resize(message, int(self.chiefs(len(message)))))
        outcome = json.loads(message.astype(np.uint8).tobytes())
        if "refusal" in outcome:
            raise InputError(outcome["refusal"])
        return outcome["answer"]
