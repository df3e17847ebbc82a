"""Batches from two collections that are not paired, and need not be of one length."""

import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from cyclekeras.errors import InputError

Batch = tuple[np.ndarray, np.ndarray]


class UnpairedBatches(keras.utils.PyDataset):
    """Shuffles x and y apart. An epoch is a pass over the longer one, while the shorter repeats.

    Args:
        training: Fill the last batch, and shuffle anew for each epoch. Otherwise every epoch is
            the same, and holds each row of the longer side exactly once.
    """

    def __init__(
        self, x: np.ndarray, y: np.ndarray, batch_size: int, seed: int, training: bool = True
    ) -> None:
        super().__init__()
        if not len(x) or not len(y):
            raise InputError(f"both sides need rows, but x has {len(x)} and y has {len(y)}")
        self.sides, self.batch_size, self.training = (x, y), batch_size, training
        longest = max(len(x), len(y))
        self._rows = math.ceil(longest / batch_size) * batch_size if training else longest
        self._generators = np.random.default_rng(seed).spawn(2)
        self._shuffle()

    def __len__(self) -> int:
        return math.ceil(self._rows / self.batch_size)

    def __getitem__(self, index: int) -> Batch:
        rows = slice(index * self.batch_size, (index + 1) * self.batch_size)
        return self.sides[0][self._orders[0][rows]], self.sides[1][self._orders[1][rows]]

    def on_epoch_end(self) -> None:
        if self.training:
            self._shuffle()

    def endless(self) -> Iterator[Batch]:
        """Epoch after epoch."""
        while True:
            yield from self
            self.on_epoch_end()

    def _shuffle(self) -> None:
        self._orders = []
        for side, generator in zip(self.sides, self._generators, strict=True):
            passes = np.tile(np.arange(len(side)), (math.ceil(self._rows / len(side)), 1))
            self._orders.append(generator.permuted(passes, axis=1).ravel()[: self._rows])


def is_pipeline(data: Any) -> bool:
    """Whether this is a `tf.data.Dataset`, told without importing TensorFlow."""
    return hasattr(data, "element_spec")


def zip_pipelines(x: Any, y: Any) -> Any:
    """Join two batched `tf.data` pipelines, repeating the shorter so that no batch is left out."""
    if not (is_pipeline(x) and is_pipeline(y)):
        raise InputError("give x and y both as arrays, or both as tf.data pipelines")

    def length(pipeline: Any) -> float:
        known = int(pipeline.cardinality())  # -1 is endless, -2 unknown
        return math.inf if known == -1 else sum(1 for _ in pipeline) if known == -2 else known

    return x.zip(x, y.repeat()) if length(x) >= length(y) else x.zip(x.repeat(), y)
