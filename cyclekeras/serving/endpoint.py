"""What a model offers for export."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras

from cyclekeras.backend import Tensor

SEEDS = keras.InputSpec(dtype="int32")
"""An input of any rank: one seed for the request, or a vector with one for each row."""


class Endpoint(NamedTuple):
    """A function to serve.

    Attributes:
        function: Takes the inputs by name and returns named tensors. Any seed is an input.
        inputs: The shape and dtype of each input, with None for a free size. A request is
            refused if it has another shape, unequal numbers of rows, or a NaN or an infinity.
        example: Values for the request that warms a server up. An input that is not named gets
            one row of zeros or of "a", or the start of its range.
        ranges: The values that an integer input may have.
        resources: Lookup tables that the function reads.
    """

    function: Callable[..., dict[str, Tensor]]
    inputs: dict[str, keras.KerasTensor | keras.InputSpec]
    example: Mapping[str, Any] = {}
    ranges: Mapping[str, range] = {}
    resources: Sequence[Any] = ()
