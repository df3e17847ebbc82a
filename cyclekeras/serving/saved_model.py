"""Writes endpoints as a SavedModel."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from cyclekeras.errors import InputError
from cyclekeras.training.export import Endpoint, write_saved_model
from cyclekeras.training.model import Model


def write_endpoints(
    model: keras.Model,
    endpoints: Mapping[str, Endpoint],
    path: Path,
    resources: Sequence[Any] = (),
) -> None:
    """Write the whole SavedModel or nothing. `resources` are lookup tables that it needs."""
    if not model.built:
        raise ValueError("The model has no weights yet: train or build it before export.")
    if path.exists():
        raise InputError("already exists; a served version must not change", path)
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.resources = list(resources)
    for name, endpoint in endpoints.items():
        setattr(module, name, _graph(endpoint))
    signatures = {name: getattr(module, name) for name in endpoints}
    signatures["serving_default"] = next(iter(signatures.values()))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(draft), signatures, options)
        draft.rename(path)


def _graph(endpoint: Endpoint) -> Callable[..., Any]:
    def serve(*inputs: Any) -> dict[str, Any]:
        return endpoint.function(**dict(zip(endpoint.inputs, inputs, strict=True)))

    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in endpoint.inputs.items()]
    return tf.function(serve, input_signature=specs, autograph=False)


@write_saved_model.register
def _write_model(model: Model, path: Path) -> None:
    write_endpoints(model, model.endpoints(), path)
