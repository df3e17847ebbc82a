"""What a model offers for export. The `serving` package, above the models, writes it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import keras

from cyclekeras.backend import Tensor
from cyclekeras.errors import InputError


class Endpoint(NamedTuple):
    """A function to serve.

    Attributes:
        function: Takes the inputs by name and returns named tensors. Any seed is an input.
        inputs: The shape and dtype of each input, with None for a free size.
    """

    function: Callable[..., dict[str, Tensor]]
    inputs: dict[str, keras.KerasTensor]


@functools.singledispatch
def write_saved_model(model: keras.Model, path: Path) -> None:
    """Write a SavedModel. On TensorFlow, `serving` registers the writers."""
    raise InputError(
        "Export needs KERAS_BACKEND=tensorflow. A model saved on JAX loads and exports there."
    )
