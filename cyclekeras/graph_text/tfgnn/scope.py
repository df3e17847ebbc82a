"""Imports TF-GNN, which needs `tf.keras` to be Keras 2, into a program that runs Keras 3."""

import contextlib
import importlib
import threading
from collections.abc import Iterator
from typing import Any

import keras

from cyclekeras.errors import InputError
from cyclekeras.extras import require

_SWAPPING = threading.RLock()


@contextlib.contextmanager
def tfgnn_scope() -> Iterator[Any]:
    """Yield the `tensorflow_gnn` module. Inside the block, and only there, `tf.keras` is Keras 2.

    Import TF-GNN's models and construct its layers inside. Its `GraphTensor` works outside too.

    >>> with ck.layers.tfgnn_scope() as tfgnn:
    ...     pool = tfgnn.keras.layers.Pool(tfgnn.TARGET, "sum")
    >>> isinstance(pool, keras.Layer)
    False
    """
    if keras.backend.backend() != "tensorflow":
        raise InputError("TF-GNN runs only with KERAS_BACKEND=tensorflow")
    import tensorflow as tf

    with _SWAPPING:
        users_keras = tf.keras
        tf.keras = importlib.import_module("tf_keras.api._v2.keras")
        try:
            yield require("tensorflow_gnn", "gnn")
        finally:
            tf.keras = users_keras
