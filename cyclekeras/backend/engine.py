"""What runs a model's steps. Each backend has its own; this is what they share."""

import contextlib
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from cyclekeras.backend.types import Tensor
from cyclekeras.backend.workers import Workers


def as_number(variable: Any) -> Any:
    """The value of a scalar variable. `float` fails on one that is mirrored across replicas."""
    return ops.convert_to_numpy(variable + 0).item()


def seed_states(model: keras.Model) -> list[keras.Variable]:
    """The state of each seed generator. Keras counts them as variables but not as weights."""
    weights = {id(weight) for weight in model.weights}
    return list({id(v): v for v in model.variables if id(v) not in weights}.values())


class SingleReplica:
    """An engine's methods where there is no `tf.distribute` strategy."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def workers(self) -> Workers:
        return Workers()

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Where the model's variables have to be made."""
        return contextlib.nullcontext()

    def compile(self, compile: Callable[..., None], jit_compile: bool | str) -> None:
        """Call `compile(jit_compile=)`, which makes the optimizer and the metrics."""
        compile(jit_compile=jit_compile)

    def save(self, save: Callable[[], None]) -> None:
        save()

    def step_function(self, stock: Callable[..., Any], training: bool) -> Callable[..., Any]:
        """What `fit` or `evaluate` should call in place of the function that Keras has made."""
        return stock

    def over_replicas(self, compute: Callable[[Any], Any], data: Any) -> tuple[Any, Tensor]:
        """`compute(data)`, a nest of means over rows, for the whole batch; and the row count."""
        return compute(data), ops.shape(keras.tree.flatten(data)[0])[0]

    def fused(self, update: Callable[..., None], *inputs: Any) -> None:
        """Run elementwise work on the weights, if possible in one pass over them."""
        update(*inputs)
