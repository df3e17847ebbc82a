"""Batches from two collections that are not paired, and need not be of one length."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.arrays import checked_rows
from cyclekeras.io.frames import by_name, column_names
from cyclekeras.io.targets import class_indices
from cyclekeras.training.arguments import is_pipeline, pipeline_length

type Pairs = tuple[np.ndarray, np.ndarray]
type Batch = tuple[np.ndarray, np.ndarray] | dict[str, np.ndarray]

PAIRED = ("paired_x", "paired_y")
"""The keys under which a batch holds rows that belong together."""


@dataclasses.dataclass(frozen=True)
class WithPairs:
    """A y that takes pairs along through Keras's `fit`, which has no argument for them."""

    y: Any
    pairs: tuple[Any, Any]


class UnpairedBatches(keras.utils.PyDataset):
    """Shuffles x and y apart. An epoch is a pass over the longer one, while the shorter repeats.

    Args:
        training: Fill the last batch, and shuffle anew for each epoch. Otherwise every epoch is
            the same, and holds each row of the longer side exactly once.
        pairs: Rows of x and y that belong together. Batches are then dicts, with a draw of them.
    """

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        batch_size: int,
        seed: int,
        training: bool = True,
        pairs: Pairs | None = None,
    ) -> None:
        super().__init__()
        if not len(x) or not len(y):
            raise InputError(f"both sides need rows, but x has {len(x)} and y has {len(y)}")
        self.sides: tuple[np.ndarray, ...] = (x, y, *(pairs or ()))
        self.batch_size, self.training = batch_size, training
        longest = max(len(x), len(y))
        self._rows = math.ceil(longest / batch_size) * batch_size if training else longest
        self._generators = np.random.default_rng(seed).spawn(3)
        self._shuffle()

    def __len__(self) -> int:
        return math.ceil(self._rows / self.batch_size)

    def __getitem__(self, index: int) -> Batch:
        rows = slice(index * self.batch_size, (index + 1) * self.batch_size)
        x, y, *paired = (
            side[order[rows]] for side, order in zip(self.sides, self._orders, strict=True)
        )
        return {"x": x, "y": y, **dict(zip(PAIRED, paired, strict=True))} if paired else (x, y)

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
        for side, generator in zip(self.sides, self._generators, strict=False):
            passes = np.tile(np.arange(len(side)), (math.ceil(self._rows / len(side)), 1))
            self._orders.append(generator.permuted(passes, axis=1).ravel()[: self._rows])
        self._orders += self._orders[2:]  # The two sides of the pairs share an order.


def zip_pipelines(x: Any, y: Any) -> Any:
    """Join two batched `tf.data` pipelines, repeating the shorter so that no batch is left out."""
    if not (is_pipeline(x) and is_pipeline(y)):
        raise InputError("give x and y both as arrays, or both as tf.data pipelines")
    x_is_longer = pipeline_length(x) >= pipeline_length(y)
    return x.zip(x, y.repeat()) if x_is_longer else x.zip(x.repeat(), y)


def as_pair(data: Any) -> tuple[Any, Any]:
    """The two sides of a dict with "x" and "y". Anything else is an x, such as named columns."""
    both = isinstance(data, Mapping) and data.keys() - PAIRED == {"x", "y"}
    if both and (isinstance(data["x"], Mapping) or len(np.shape(data["x"])) > 1):
        return data["x"], data["y"]
    return data, None


def checked_labels(y: Any, shape: tuple[int, ...], class_names: Sequence[Any] | None) -> np.ndarray:
    """One-hot rows as they are; integers and class names as class indices."""
    *leading, classes = shape
    one_hot = np.shape(y)[1:] == shape
    by_names = class_names and set(map(str, column_names(y) or ())) == set(map(str, class_names))
    y = np.asarray(by_name(y, class_names) if one_hot and by_names else y)
    if one_hot:
        return checked_rows(y, "y", shape)
    if class_names and y.dtype.kind in "OUT":
        y = class_indices(y.astype(str).ravel(), [*map(str, class_names)]).reshape(y.shape)
    labels = checked_rows(y, "y", tuple(leading))
    if (wrong := labels[~np.isin(labels, np.arange(classes))]).size:
        raise InputError(f"labels must be whole, from 0 to {classes - 1}; y has {wrong[0]:g}")
    return labels.astype("int32")
