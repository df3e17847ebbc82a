"""Refuses, inside the graph, requests and rows that would otherwise get a wrong answer.

A server feeds whatever it is sent: it does not compare shapes with the signature's.
"""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.serving.endpoint import Endpoint

type Checks = Mapping[str, Tensor]
"""For each reason to refuse, a boolean tensor that is true where all is well."""


def answer_or_refuse(endpoint: Endpoint, *values: Tensor) -> dict[str, Tensor]:
    """The answer of a plain signature, where one bad row fails the request."""
    inputs = _shaped(endpoint, values)
    outputs = endpoint.function(*required(_value_checks(endpoint, inputs), inputs).values())
    if "error" not in outputs:
        return outputs
    errors = tf.boolean_mask(outputs["error"], outputs.pop("error") != "")
    with tf.control_dependencies([tf.Assert(tf.size(errors) == 0, [errors[:1]])]):
        return tf.nest.map_structure(tf.identity, outputs)


def answer_each_row(endpoint: Endpoint, *values: Tensor) -> dict[str, Tensor]:
    """The answer of a batch signature, where a bad row must not fail other clients' rows."""
    inputs = _shaped(endpoint, values)
    errors = first_failures(_value_checks(endpoint, inputs))
    outputs = endpoint.function(*(blanked(value, errors) for value in inputs.values()))
    rows = tf.shape(next(iter(inputs.values())))[:1]
    errors = tf.where(errors == "", outputs.pop("error", tf.fill(rows, "")), errors)
    for name, value in outputs.items():
        missing = float("nan") if value.dtype.is_floating else -1 if value.dtype.is_integer else ""
        outputs[name] = blanked(value, errors, missing)
    return outputs | {"error": errors}


def required(checks: Checks, values: dict[str, Tensor]) -> dict[str, Tensor]:
    """The values, once every check has passed."""
    assertions = [tf.Assert(tf.reduce_all(fine), [reason]) for reason, fine in checks.items()]
    with tf.control_dependencies(assertions):
        return {name: tf.identity(value) for name, value in values.items()}


def first_failures(checks: Checks) -> Tensor:
    """For each row, the first reason to refuse it, or ""."""
    errors = tf.constant([""])
    for reason, fine in reversed(list(checks.items())):
        errors = tf.where(tf.reduce_all(fine, list(range(1, fine.shape.rank))), errors, reason)
    return errors


def blanked(values: Tensor, errors: Tensor, filler: float | str | None = None) -> Tensor:
    """With the filler, or else 0 or "", in the rows that have an error."""
    fine = tf.reshape(errors == "", [-1] + [1] * (values.shape.rank - 1))
    blank = tf.zeros((), values.dtype) if filler is None else tf.constant(filler, values.dtype)
    return tf.where(fine, values, blank)


def _shaped(endpoint: Endpoint, values: Sequence[Tensor]) -> dict[str, Tensor]:
    shaped = {
        name: tf.ensure_shape(value, spec.shape, name=f"shape_of_{name}")
        for (name, spec), value in zip(endpoint.inputs.items(), values, strict=True)
    }
    rows = {
        name: tf.shape(value)[0]
        for name, value in shaped.items()
        if value.shape.rank and name not in endpoint.shared
    }
    checks = {}
    if len(rows) > 1:
        counts = tf.stack(list(rows.values()))
        checks[f"{' and '.join(rows)} differ in their rows"] = counts == counts[0]
    for name, value in shaped.items():
        if value.shape.rank is None:
            fits = tf.reduce_any(tf.stack([1, *rows.values()]) == tf.size(value))
            checks[f"{name} must be one number, or one for each row"] = (tf.rank(value) <= 1) & fits
    return required(checks, shaped) if checks else shaped


def _value_checks(endpoint: Endpoint, inputs: dict[str, Tensor]) -> Checks:
    checks = {}
    for name, value in inputs.items():
        if value.dtype.is_floating:
            checks[f"{name} holds a NaN or an infinity"] = tf.math.is_finite(value)
        if allowed := endpoint.ranges.get(name):
            low, high = allowed[0], allowed[-1]
            checks[f"{name} must be from {low} to {high}"] = (value >= low) & (value <= high)
    return checks
