"""Names for values whose class depends on the backend."""

from typing import Any, TypeAlias

Tensor: TypeAlias = Any
"""A backend tensor, or where the docstring says so a nest of them."""

Seed: TypeAlias = Any
"""A stateless seed: a tensor of two integers."""

Distribution: TypeAlias = Any
"""A TFP distribution, or an object with the same `sample`, `mode` and `log_prob`."""

Shape: TypeAlias = Any
"""A shape with the batch axis first, or a nest of them."""
