"""What `tensorflow_model_server --enable_batching` does to requests, around any session.

It follows TF Serving's batching/batching_session.cc and batching_util.cc, and for the warm-up
servables/tensorflow/saved_model_warmup.cc.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog


class RefusedError(Exception):
    """A status other than OK. Every request of a merged batch gets the same one."""


def as_array(value):
    array = np.asarray(value)
    return array.astype(object) if array.dtype.kind in "SU" else array


def warm_up_requests(folder):
    """The signature and the inputs of each record, read with TF Serving's own messages."""
    records = tf.data.TFRecordDataset(str(folder / "assets.extra" / "tf_serving_warmup_requests"))
    for record in records.as_numpy_iterator():
        request = PredictionLog.FromString(record).predict_log.request
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        yield request.model_spec.signature_name, inputs


@dataclasses.dataclass
class BatchingServer:
    """`session(signature, inputs)` gives outputs by name. The other fields are the server's own.

    With `max_batch_size`, requests are cut across batches, as by `enable_large_batch_splitting`.
    """

    session: Callable
    pad_variable_length_inputs: bool = False
    allowed_batch_sizes: Sequence[int] = ()
    max_batch_size: int = 1000

    def warm_up(self, folder):
        return [self.predict(name, [inputs])[0] for name, inputs in warm_up_requests(folder)]

    def predict(self, signature, requests):
        """The outputs for each of some requests that arrive together."""
        batches, room = [], 0
        for number, request in enumerate(requests):
            inputs = {name: as_array(value) for name, value in request.items()}
            while _rows(inputs):
                if not room:
                    batches.append([])
                    room = self.max_batch_size
                task = {name: value[:room] for name, value in inputs.items()}
                inputs = {name: value[room:] for name, value in inputs.items()}
                batches[-1].append((number, task))
                room -= _rows(task)
        answers = [[] for _ in requests]
        for batch in batches:
            numbers, tasks = zip(*batch, strict=True)
            for number, outputs in zip(numbers, self._process(signature, tasks), strict=True):
                answers[number].append(outputs)
        return [_concatenated(parts) for parts in answers]

    def _process(self, signature, tasks):
        ends = np.cumsum([_rows(task) for task in tasks])
        size = min((n for n in self.allowed_batch_sizes if n >= ends[-1]), default=ends[-1])
        if self.pad_variable_length_inputs:
            tasks = [{name: _padded(task, name, tasks) for name in task} for task in tasks]
        filler = {name: value[:1] for name, value in tasks[-1].items()}
        merged = _concatenated([*tasks, *[filler] * (size - ends[-1])])
        outputs = {name: as_array(x) for name, x in self.session(signature, merged).items()}
        if _rows(outputs) != size:
            raise RefusedError("an output does not have the rows of the batch")
        parts = {name: np.split(value, ends) for name, value in outputs.items()}
        return [{name: parts[name][task] for name in parts} for task in range(len(tasks))]


def _rows(tensors):
    if any(value.ndim == 0 for value in tensors.values()):
        raise RefusedError("a tensor is a scalar")
    if len({len(value) for value in tensors.values()}) != 1:
        raise RefusedError("the tensors differ in their rows")
    return len(next(iter(tensors.values())))


def _padded(task, name, tasks):
    """Filled up with the tensor's first element, on every axis but the first."""
    value = task[name]
    shape = (len(value), *np.max([other[name].shape for other in tasks], axis=0)[1:])
    if not value.size:
        raise RefusedError("an empty tensor cannot be padded")
    padded = np.full(shape, value.flat[0], value.dtype)
    padded[tuple(map(slice, value.shape))] = value
    return padded


def _concatenated(parts):
    if any(part[name].shape[1:] != parts[0][name].shape[1:] for part in parts for name in part):
        raise RefusedError("tensors of one name differ in shape")
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
