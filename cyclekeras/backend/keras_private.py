"""What the trainers of both backends share: their seeds, and going back to a place in the data."""

import contextlib
import dataclasses
import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import keras
from keras import ops

from cyclekeras.backend.types import Tensor
from cyclekeras.backend.workers import Workers


@dataclasses.dataclass(frozen=True)
class DataPosition:
    """The next batch of a `fit`, counted from 0."""

    epoch: int = 0
    batch: int = 0


def as_number(variable: Any) -> Any:
    """The value of a scalar variable. `float` fails on one that is mirrored across replicas."""
    return ops.convert_to_numpy(variable + 0).item()


class Resumable(keras.Model):
    """As it stands, for one replica. Keras hands out its epoch iterator only to build a model."""

    @property
    def seed_states(self) -> list[keras.Variable]:
        """The state of each seed generator. Keras counts them as variables but not as weights."""
        weights = {id(weight) for weight in self.weights}
        return list({id(v): v for v in self.variables if id(v) not in weights}.values())

    @property
    def steps_taken(self) -> int:
        """The optimizer's count of updates."""
        return as_number(self.optimizer.iterations)

    @property
    def workers(self) -> Workers:
        """The processes that train this model together."""
        return Workers()

    def replica_scope(self) -> contextlib.AbstractContextManager[Any]:
        """Where this model's variables have to be made."""
        return contextlib.nullcontext()

    def _over_replicas(self, compute: Any, data: Any) -> tuple[Any, Tensor]:
        """`compute(data)`, a nest of means over rows, for the whole batch; and the row count."""
        return compute(data), ops.shape(keras.tree.flatten(data)[0])[0]

    def _remember(self, epochs: Any) -> None:
        if epochs is not None:
            self._epochs = weakref.ref(epochs)

    def skip_to(self, place: DataPosition) -> tuple[DataPosition, int]:
        """In `on_train_begin`: read past the data before `place`, and have `fit` begin there.

        Reading, unlike seeking, brings any kind of input and its shuffling to the same state.

        Returns:
            The place, or the next epoch's start if nothing is left of its own; and the number of
            batches last read in one epoch.
        """
        epochs: Any = self._epochs()
        read, discard = 0, self._discarder()
        for epoch in range(place.epoch + 1):
            steps = epochs._enumerate_iterator()
            with epochs.catch_stop_iteration():
                for first, last, batches in steps:
                    if epoch == place.epoch and first >= place.batch:
                        rest = itertools.chain([(first, last, batches)], steps)
                        self._begin_with(epochs, self._unless_used_up(rest))
                        self._initial_epoch: int | None = epoch
                        return place, read
                    discard(batches)
                    read = last + 1
        self._initial_epoch = place.epoch + 1
        return DataPosition(place.epoch + 1), read

    @staticmethod
    def _begin_with(epochs: Any, rest: Iterator[Any]) -> None:
        def once() -> Iterator[Any]:
            del epochs._enumerate_iterator
            return rest

        epochs._enumerate_iterator = once

    def _unless_used_up(self, steps: Iterator[Any]) -> Iterator[Any]:
        return steps

    def _discarder(self) -> Callable[[Any], Any]:
        """A function that reads what one execution would train on, or raises `StopIteration`."""
        return lambda batches: [
            next(batches),
            *itertools.islice(batches, self.steps_per_execution - 1),
        ]
