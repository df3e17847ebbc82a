"""What a model offers for export."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras

from cyclekeras.backend import Tensor

SEEDS = keras.InputSpec(dtype="int32")
"""An input with a seed for each row. The plain signature also takes one seed for the request."""


class Endpoint(NamedTuple):
    """A job to serve, as a plain signature and as a batch signature for a server that batches.

    The plain signature refuses a request that has a bad row. The batch signature answers the other
    rows, and gives the reason in its output `error`.

    Attributes:
        function: Takes the inputs in order and returns named tensors, with a row for each row. Any
            seed is an input. It refuses a row by giving it an `error` other than "".
        inputs: The shape and dtype of each input, with None for a free size.
        batched: The batch signature, if `inputs` has a scalar or rows of no fixed shape.
        example: Values for the request that warms a server up. Other inputs get a row of zeros.
        ranges: The values that an integer input may have.
        shared: Vectors among the inputs that hold for the whole request, and have no rows.
        resources: Lookup tables that the function reads.
        contents: How many strings of each kind it holds from the training data.
        notes: What the summary of an export should also say.

    >>> inputs = {"x": keras.KerasTensor((None, 2))}
    >>> double = ck.training.Endpoint(lambda x: {"y": 2 * x}, inputs)
    >>> double.function(np.ones((1, 2)))
    {'y': array([[2., 2.]])}
    """

    function: Callable[..., dict[str, Tensor]]
    inputs: Mapping[str, keras.KerasTensor | keras.InputSpec]
    batched: "Endpoint | None" = None
    example: Mapping[str, Any] = {}
    ranges: Mapping[str, range] = {}
    resources: Sequence[Any] = ()
    contents: Mapping[str, int] = {}
    notes: Sequence[str] = ()
    shared: Sequence[str] = ()


def batch_name(job: str) -> str:
    """The name of a job's batch signature."""
    return f"{job}_batch"


def traced_once(function: Callable[..., Any], inputs: Mapping[str, Any]) -> Callable[..., Any]:
    """One graph, for inputs of these shapes and dtypes, that all its callers share."""
    import tensorflow as tf

    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in inputs.items()]
    return tf.function(lambda *values: function(*values), input_signature=specs, autograph=False)
