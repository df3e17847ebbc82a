"""What `keras.ops` lacks: gradients, loops, seeds, compilation and the TFP substrate."""

from typing import TYPE_CHECKING

import keras

if TYPE_CHECKING or keras.backend.backend() == "tensorflow":
    from cyclekeras.backend import on_tensorflow as _framework
elif keras.backend.backend() == "jax":
    from cyclekeras.backend import on_jax as _framework
else:
    raise ImportError(
        f"cyclekeras runs on KERAS_BACKEND=tensorflow or jax, not {keras.backend.backend()}"
    )

from cyclekeras.backend.config import Configurable, register
from cyclekeras.backend.seeds import as_seed, split_seed
from cyclekeras.backend.types import Distribution, Seed, Shape, Tensor

tfp = _framework.tfp
tfd = tfp.distributions
Trainer = _framework.Trainer
as_pipeline = _framework.as_pipeline
compiled = _framework.compiled
fold = _framework.fold
grad = _framework.grad
scan = _framework.scan
vjp = _framework.vjp
while_loop = _framework.while_loop

__all__ = [
    "Configurable",
    "Distribution",
    "Seed",
    "Shape",
    "Tensor",
    "Trainer",
    "as_pipeline",
    "as_seed",
    "compiled",
    "fold",
    "grad",
    "register",
    "scan",
    "split_seed",
    "tfd",
    "tfp",
    "vjp",
    "while_loop",
]
