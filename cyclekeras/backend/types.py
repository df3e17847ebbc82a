"""Names for values whose class depends on the backend."""

from typing import Any

type Tensor = Any
"""A backend tensor, or where the docstring says so a nest of them."""

type Seed = Any
"""A stateless seed: a tensor of two integers."""

type Distribution = Any
"""A TFP distribution, or an object with the same `sample`, `mode` and `log_prob`."""

type Shape = Any
"""A shape with the batch axis first, or a nest of them."""
