"""Writes endpoints as a SavedModel."""

import functools
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from cyclekeras.errors import InputError
from cyclekeras.serving.endpoint import SEEDS, Endpoint, batch_name, traced_once
from cyclekeras.serving.request_checks import answer_each_row, answer_or_refuse
from cyclekeras.serving.stock_ops import require_stock_ops
from cyclekeras.serving.warm_up import example_request, write_warm_up


def write_endpoints(model: keras.Model, endpoints: Mapping[str, Endpoint], path: Path) -> None:
    """Write the whole SavedModel or nothing."""
    if re.match(r"\w{2,}:/", path.as_posix()):
        raise InputError("is an address: export to a local folder, and copy that", path)
    if path.exists():
        raise InputError("already exists; a served version must not change", path)
    signatures, requests = {}, {}
    for job, endpoint in endpoints.items():
        plain, batched = _both_forms(endpoint)
        signatures[job] = _signature(answer_or_refuse, plain)
        require_stock_ops(signatures[job].graph.as_graph_def(), job)
        signatures[batch_name(job)] = function = _signature(answer_each_row, batched)
        # A server warms up through its batcher, and does not load a version if that fails.
        requests[batch_name(job)] = request = example_request(batched)
        if error := max(function(*request.values())["error"].numpy()):
            raise InputError(f"the warm-up request for {job!r} is refused: {error.decode()}")
    signatures["serving_default"] = next(iter(signatures.values()))
    module = tf.Module()
    module.weights = [variable.value for variable in model.exported_variables]
    module.resources = [table for endpoint in endpoints.values() for table in endpoint.resources]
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


def _both_forms(endpoint: Endpoint) -> tuple[Endpoint, Endpoint]:
    """The plain and the batch form of a job."""
    if endpoint.batched:
        return endpoint, endpoint.batched
    plain = endpoint._replace(function=traced_once(endpoint.function, endpoint.inputs))
    vector = keras.KerasTensor((None,), SEEDS.dtype)
    inputs = {name: vector if spec is SEEDS else spec for name, spec in endpoint.inputs.items()}
    return plain, plain._replace(inputs=inputs)


def _signature(answer: Any, endpoint: Endpoint) -> Any:
    function: Any = traced_once(functools.partial(answer, endpoint), endpoint.inputs)
    return function.get_concrete_function()
