"""Every private name of Keras that the library uses. Check this file when Keras is upgraded."""

import dataclasses
import functools
import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import keras

_ON_JAX = keras.backend.backend() == "jax"


@dataclasses.dataclass(frozen=True)
class DataPosition:
    """The next batch of a `fit`, counted from 0."""

    epoch: int = 0
    batch: int = 0


def clear_losses(model: keras.Model) -> None:
    """Forget the `add_loss` of the step before. Keras does so only when a model is called."""
    model._clear_losses()


def moving_averages(optimizer: keras.Optimizer) -> list[keras.Variable]:
    """With `use_ema`, the average of each trainable variable."""
    return optimizer._model_variables_moving_average


def skip_gradient_exchange(optimizer: keras.Optimizer) -> None:
    """For gradients that are already the same on every replica."""
    optimizer._all_reduce_sum_gradients = list


def replace_layer(model: keras.Model, name: str, layer: keras.Layer) -> None:
    """Put a layer in the place of an attribute's. Keras lets a built model take no new one."""
    model._tracker.replace_tracked_value("layers", getattr(model, name), layer)
    setattr(model, name, layer)


def begin_at(model: keras.Model, epoch: int | None) -> None:
    """Have `fit` begin at this epoch. Keras would keep that for every later `fit` too."""
    model._initial_epoch = epoch


class EpochSeeker:
    """Takes a model's `fit` to a position in its data.

    Keras hands out its epoch iterator only to build the model, so that is where this listens.
    """

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        # JAX's `fit` calls the first in Keras 3.15, and the second from 3.16 on.
        for name in "_symbolic_build", "_maybe_symbolic_build":
            setattr(model, name, functools.partial(self._build, getattr(model, name, None)))

    def _build(self, build: Any, iterator: Any = None, **options: Any) -> None:
        if iterator is not None:
            self._epochs = weakref.ref(iterator)
        # Under a TensorFlow strategy, Keras would use up a batch. The first step builds instead.
        if _ON_JAX:
            build(iterator=iterator, **options)

    def skip_to(self, position: DataPosition) -> tuple[DataPosition, int]:
        """In `on_train_begin`: read past the data before `position`, and have `fit` begin there.

        Reading, unlike seeking, brings any kind of input and its shuffling to the same state.

        Returns:
            The position, or the next epoch's start if nothing is left of its own; and the number
            of batches last read in one epoch.
        """
        epochs: Any = self._epochs()
        read = 0
        for epoch in range(position.epoch + 1):
            steps = epochs._enumerate_iterator()
            with epochs.catch_stop_iteration():
                for first, last, batches in steps:
                    if epoch == position.epoch and first >= position.batch:
                        if _ON_JAX:  # Its loop fails on an epoch without a step.
                            batches = itertools.chain([next(batches)], batches)
                        rest = itertools.chain([(first, last)], (step[:2] for step in steps))
                        _go_on_with(epochs, ((*step, batches) for step in rest))
                        begin_at(self._model, epoch)
                        return position, read
                    self._discard(batches)
                    read = last + 1
        begin_at(self._model, position.epoch + 1)
        return DataPosition(position.epoch + 1), read

    def _discard(self, batches: Iterator[Any]) -> None:
        """Read what one execution would train on, or raise `StopIteration`."""
        if _ON_JAX:  # Its iterator may hand over one batch at a time, or all of an execution's.
            self._model._make_function(lambda state, data: ({}, state))((), batches)
        else:
            next(batches)
            list(itertools.islice(batches, self._model.steps_per_execution - 1))


def _go_on_with(epochs: Any, steps: Iterator[Any]) -> None:
    def once() -> Iterator[Any]:
        del epochs._enumerate_iterator
        return steps

    epochs._enumerate_iterator = once
