"""Refuses, inside the graph, requests that would otherwise get a wrong answer.

A server feeds whatever it is sent: it does not compare shapes with the signature's.
"""

import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.serving.unicode_forms import compose

# What `str.strip` removes.
_SPACE = r"[\t-\r\x1c-\x1f\x85\p{Z}]"


def checked_request(endpoint: Endpoint, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """The inputs, once every check has passed. Strings are tidied as the library does it."""
    shaped = {
        name: tf.ensure_shape(value, endpoint.inputs[name].shape, name=f"shape_of_{name}")
        for name, value in inputs.items()
    }
    checks = []
    for name, value in shaped.items():
        if value.dtype.is_floating:
            checks.append(_require(tf.math.is_finite(value), f"{name} holds a NaN or an infinity"))
        if allowed := endpoint.ranges.get(name):
            inside = (value >= allowed[0]) & (value <= allowed[-1])
            checks.append(_require(inside, f"{name} must be from {allowed[0]} to {allowed[-1]}"))

    rows = {name: tf.shape(value)[0] for name, value in shaped.items() if _has_rows(value)}
    if len(rows) > 1:
        counts = tf.stack(list(rows.values()))
        checks.append(_require(counts == counts[0], f"{' and '.join(rows)} differ in their rows"))
    for name, value in shaped.items():
        if value.shape.rank is None:
            sizes = tf.stack([1, *rows.values()])
            fits = (tf.rank(value) <= 1) & tf.reduce_any(sizes == tf.size(value))
            checks.append(_require(fits, f"{name} must be one number, or one for each row"))
    with tf.control_dependencies(checks):
        return {name: _tidied(tf.identity(value)) for name, value in shaped.items()}


def _tidied(value: Tensor) -> Tensor:
    if value.dtype != tf.string:
        return value
    return tf.strings.regex_replace(compose(value), f"^{_SPACE}+|{_SPACE}+$", "")


def _has_rows(value: Tensor) -> bool:
    return bool(value.shape.rank) and value.shape[0] is None


def _require(condition: Tensor, message: str) -> tf.Operation:
    return tf.Assert(tf.reduce_all(condition), [message])
