"""Imports the one framework that Keras runs on."""

from typing import TYPE_CHECKING

import keras

if TYPE_CHECKING or keras.backend.backend() == "tensorflow":
    from cyclekeras.backend import on_tensorflow as framework
elif keras.backend.backend() == "jax":
    from cyclekeras.backend import on_jax as framework
else:
    raise ImportError(
        f"cyclekeras runs on KERAS_BACKEND=tensorflow or jax, not {keras.backend.backend()}"
    )

__all__ = ["framework"]
