"""The requests that TF Serving runs before it lets traffic in."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from cyclekeras.serving.endpoint import Endpoint

Request = Mapping[str, tf.Tensor]

# Field numbers in tensorflow_serving/apis. Writing five fields spares users that package and gRPC.
_PREDICT_LOG, _REQUEST, _MODEL_SPEC, _SIGNATURE_NAME, _INPUTS = 6, 1, 1, 3, 2
_KEY, _VALUE = 1, 2


def example_request(endpoint: Endpoint) -> Request:
    """The endpoint's example, with a row of zeros for each input that it leaves out."""
    return {
        name: tf.constant(endpoint.example[name], spec.dtype)
        if name in endpoint.example
        else tf.zeros((1, *spec.shape[1:]), spec.dtype)
        for name, spec in endpoint.inputs.items()
    }


def write_warm_up(folder: Path, requests: Mapping[str, Request]) -> None:
    """Add a `PredictionLog` record for each signature to the SavedModel in `folder`."""
    extra = folder / "assets.extra"
    extra.mkdir()
    with tf.io.TFRecordWriter(str(extra / "tf_serving_warmup_requests")) as writer:
        for signature, inputs in requests.items():
            request = _field(_MODEL_SPEC, _field(_SIGNATURE_NAME, signature.encode()))
            for name, value in inputs.items():
                tensor = tf.make_tensor_proto(value.numpy(), value.dtype).SerializeToString()
                request += _field(_INPUTS, _field(_KEY, name.encode()) + _field(_VALUE, tensor))
            writer.write(_field(_PREDICT_LOG, _field(_REQUEST, request)))


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head, length = [number << 3 | 2], len(content)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content
