"""The backend on JAX. `on_tensorflow` documents these functions."""

import contextlib
import functools
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import keras

from cyclekeras.backend.resumable import Resumable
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


def _idle(state: Any, data: Any) -> tuple[dict[str, Tensor], Any]:
    return {}, state


def _assign(variables: Sequence[keras.Variable], values: Sequence[Tensor]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


class Trainer(Resumable):
    _compiling = Resumable.replica_scope

    def _symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        self._remember(kwargs.get("iterator"))  # Keras 3.15
        super()._symbolic_build(*args, **kwargs)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        self._remember(iterator)  # Keras 3.16
        super()._maybe_symbolic_build(iterator, data_batch)

    def _discarder(self) -> Callable[[Any], Any]:
        # The iterator may hand over one batch at a time, or all of an execution's.
        return functools.partial(self._make_function(_idle), ())

    def _unless_used_up(self, steps: Iterator[Any]) -> Iterator[Any]:
        """Keras's loop fails on an epoch without a step."""
        first, last, batches = next(steps)
        batches = itertools.chain([next(batches)], batches)
        return itertools.chain([(first, last, batches)], ((*step[:2], batches) for step in steps))

    def train_step(self, state: Any, data: Any) -> tuple[dict[str, Tensor], Any]:
        return self._statelessly(self._learn, state, data, self.optimizer.variables)

    def test_step(self, state: Any, data: Any) -> tuple[dict[str, Tensor], Any]:
        return self._statelessly(self._assess, state, data)

    def _statelessly(
        self, step: Callable[[Any], Any], state: Any, data: Any, *more: Sequence[keras.Variable]
    ) -> tuple[dict[str, Tensor], Any]:
        groups = self.trainable_variables, self.non_trainable_variables, *more
        groups += (self.metrics_variables,)
        mapping = zip(keras.tree.flatten(groups), keras.tree.flatten(state), strict=True)
        with keras.StatelessScope(list(mapping)):
            return step(data), tuple(_values(group) for group in groups)

    def _differentiate(self, objective: Callable[[], tuple[Tensor, Any]]) -> tuple[Any, list[Any]]:
        others = [*self.non_trainable_variables, *self.optimizer.variables]
        constants = _values(others)

        def pure(weights: list[Tensor]) -> tuple[Tensor, Any]:
            mapping = zip([*self.trainable_variables, *others], weights + constants, strict=True)
            with keras.StatelessScope(list(mapping), collect_losses=True):
                loss, report = objective()
                return loss, (report, _values(self.non_trainable_variables))

        gradient = jax.grad(pure, has_aux=True)
        gradients, (report, updated) = gradient(_values(self.trainable_variables))
        _assign(self.non_trainable_variables, updated)
        return report, gradients

    def _apply(self, gradients: Sequence[Tensor]) -> None:
        weights, slots = self.optimizer.stateless_apply(
            _values(self.optimizer.variables), gradients, _values(self.trainable_variables)
        )
        _assign(self.trainable_variables, weights)
        _assign(self.optimizer.variables, slots)

    def _fused(self, update: Callable[..., None], *inputs: Any) -> None:
        update(*inputs)
