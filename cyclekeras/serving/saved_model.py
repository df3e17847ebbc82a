"""Writes endpoints as a SavedModel."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from cyclekeras.errors import InputError
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.serving.request_checks import checked_request
from cyclekeras.serving.stock_ops import require_stock_ops
from cyclekeras.serving.warm_up import example_request, write_warm_up


def write_endpoints(
    model: keras.Model,
    endpoints: Mapping[str, Endpoint],
    path: Path,
) -> None:
    """Write the whole SavedModel or nothing."""
    if not model.built:
        raise ValueError("The model has no weights yet: train or build it before export.")
    if path.exists():
        raise InputError("already exists; a served version must not change", path)
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.resources = [table for endpoint in endpoints.values() for table in endpoint.resources]
    requests = {name: example_request(endpoint) for name, endpoint in endpoints.items()}
    for name, endpoint in endpoints.items():
        function = _graph(endpoint)
        require_stock_ops(function.get_concrete_function().graph.as_graph_def(), name)
        # A server does not load a version whose warm-up fails.
        function(*requests[name].values())
        setattr(module, name, function)
    signatures = {name: getattr(module, name) for name in endpoints}
    signatures["serving_default"] = next(iter(signatures.values()))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A server that watches the folder ignores names that are not numbers.
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            draft = Path(scratch) / path.name
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(module, str(draft), signatures, options)
            write_warm_up(draft, requests)
            draft.rename(path)
    except (OSError, tf.errors.OpError) as error:
        raise InputError(f"cannot be written: {error}", path) from error


def _graph(endpoint: Endpoint) -> Any:
    def serve(*inputs: Any) -> dict[str, Any]:
        named = dict(zip(endpoint.inputs, inputs, strict=True))
        return endpoint.function(**checked_request(endpoint, named))

    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in endpoint.inputs.items()]
    return tf.function(serve, input_signature=specs, autograph=False)
