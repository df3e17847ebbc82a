"""The backend on JAX. `on_tensorflow` documents these functions."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import keras

from cyclekeras.backend.engine import SingleReplica
from cyclekeras.backend.types import Tensor
from cyclekeras.backend.workers import Workers
from cyclekeras.errors import InputError

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)
    # TFP 0.25 looks for this table where JAX used to keep it.
    jax.interpreters.xla.pytype_aval_mappings = jax.core.pytype_aval_mappings
    from tensorflow_probability.substrates import jax as tfp

    tfp.distributions.Normal  # noqa: B018 - TFP imports on first use

__all__ = ["tfp"]

split = jax.random.split
vjp = jax.vjp
while_loop = jax.lax.while_loop
current_workers = Workers


def cluster_scope() -> contextlib.AbstractContextManager[None]:
    if os.environ.get("TF_CONFIG"):
        raise InputError("TF_CONFIG needs KERAS_BACKEND=tensorflow; unset one or the other")
    return contextlib.nullcontext()


def grad(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return jax.grad(lambda inputs: function(inputs).sum())


def exact_matmul(left: Tensor, right: Tensor) -> Tensor:
    return jax.numpy.matmul(left, right, precision="highest")


def fold(step: Callable[[Any, Any], Any], state: Any, inputs: Any) -> Any:
    return jax.lax.scan(lambda state, row: (step(state, row), None), state, inputs)[0]


def scan(step: Callable[[Any, Any], Any], state: Any, inputs: Any, reverse: bool = False) -> Any:
    return jax.lax.scan(lambda *both: (step(*both),) * 2, state, inputs, reverse=reverse)[1]


def compiled(
    function: Callable[..., Any],
    *layers: keras.Layer,
    jit_compile: bool = False,
    varying: bool = False,
) -> Callable[..., Any]:
    def variables() -> list[keras.Variable]:
        return [variable for layer in layers for variable in layer.variables]

    # Weights go in as arguments: captured, they would be frozen at the first call.
    @jax.jit
    def pure(values: list[Tensor], *inputs: Any) -> Any:
        with keras.StatelessScope(list(zip(variables(), values, strict=True))):
            return function(*inputs)

    return lambda *inputs: pure([variable.value for variable in variables()], *inputs)


class _Listed(keras.utils.PyDataset):
    def __init__(self, batches: list[Any]) -> None:
        super().__init__()
        self.batches = batches

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> Any:
        return self.batches[index]


def as_pipeline(batches: Iterable[Any], varying: bool = False) -> Any:
    if isinstance(batches, list):
        return _Listed(batches)
    # Keras takes a generator, but no other kind of iterator, and only tuples from it.
    return (batch if isinstance(batch, tuple) else (batch,) for batch in batches)


def _values(variables: Sequence[keras.Variable]) -> list[Tensor]:
    return [variable.value for variable in variables]


def _assign(variables: Sequence[keras.Variable], values: Sequence[Tensor]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


class Engine(SingleReplica):
    def run_step(
        self, step: Callable[[Any], Any], training: bool, state: Any, data: Any
    ) -> tuple[dict[str, Tensor], Any]:
        model = self.model
        groups = [model.trainable_variables, model.non_trainable_variables]
        groups += [model.optimizer.variables] * training + [model.metrics_variables]
        mapping = zip(keras.tree.flatten(groups), keras.tree.flatten(state), strict=True)
        with keras.StatelessScope(list(mapping)):
            return step(data), tuple(_values(group) for group in groups)

    def differentiate(self, objective: Callable[[], tuple[Tensor, Any]]) -> tuple[Any, list[Any]]:
        trained, fixed = self.model.trainable_variables, self.model.non_trainable_variables
        others = [*fixed, *self.model.optimizer.variables]
        constants = _values(others)

        def pure(weights: list[Tensor]) -> tuple[Tensor, Any]:
            mapping = zip([*trained, *others], weights + constants, strict=True)
            with keras.StatelessScope(list(mapping), collect_losses=True):
                loss, report = objective()
                return loss, (report, _values(fixed))

        gradients, (report, updated) = jax.grad(pure, has_aux=True)(_values(trained))
        _assign(fixed, updated)
        return report, gradients

    def apply(self, gradients: Sequence[Tensor]) -> None:
        optimizer, trained = self.model.optimizer, self.model.trainable_variables
        weights, slots = optimizer.stateless_apply(
            _values(optimizer.variables), gradients, _values(trained)
        )
        _assign(trained, weights)
        _assign(optimizer.variables, slots)
