"""Ends training by the score of held-out rows, before the model memorises its own."""

from typing import Any, override

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import as_number

_PATIENCE = 3
_CLEARLY_WORSE = 0.02
"""In nats a field. Smaller rises come and go while the learning rate is high."""
_LOOKS = 20
_STEPS_BETWEEN_LOOKS = 10, 200


class BestWeights(keras.Layer):
    """A moving average of a network's weights while they scored well. Checkpoints hold it too."""

    def __init__(self, network: keras.Layer, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self._shapes = tuple(tuple(weight.shape) for weight in network.weights)

    def build(self, shape: Any) -> None:
        options: dict[str, Any] = {"trainable": False, "aggregation": "only_first_replica"}
        self.copies = [self.add_weight(size, "zeros", **options) for size in self._shapes]
        self.score = self.add_weight((), keras.initializers.Constant(np.inf), **options)
        self.rises = self.add_weight((), "zeros", **options)

    def compute_output_shape(self, shape: Any) -> Any:
        return shape

    @property
    def has_stopped(self) -> bool:
        """Whether the score has been clearly worse than the best for too long."""
        return as_number(self.rises) >= _PATIENCE

    def forget(self) -> None:
        self.score.assign(np.inf)
        self.rises.assign(0.0)


class HeldOutStopping(keras.callbacks.Callback):
    """Scores held-out bins every so many steps. If they end clearly worse, the best weights return.

    Args:
        steps: About how long the training is meant to be.
    """

    def __init__(self, held_out: np.ndarray, steps: int) -> None:
        super().__init__()
        self.held_out = held_out
        self.every = int(np.clip(steps // _LOOKS, *_STEPS_BETWEEN_LOOKS))

    @override
    def on_train_begin(self, logs: Any = None) -> None:
        self._step: int | None = None

    @override
    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._step is None:  # Only now has a checkpoint been loaded.
            self._step, self._stride = self.model.steps_taken, self.model.steps_per_execution

    @override
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._step = (self._step or 0) + self._stride
        if self._step % self.every < self._stride:
            self._look()
            self.model.stop_training |= self.model.best.has_stopped

    @override
    def on_train_end(self, logs: Any = None) -> None:
        self._look()
        model = self.model
        if as_number(model.best.rises):
            _blend(model.best.copies, model.network.weights, 1.0)

    def _look(self) -> None:
        model = self.model
        best = model.best
        if best.has_stopped:
            return
        score, record = -np.mean(model.bin_log_probs(self.held_out)), as_number(best.score)
        if score > record + _CLEARLY_WORSE:
            best.rises.assign(as_number(best.rises) + 1)
            return
        best.rises.assign(0.0)
        best.score.assign(min(score, record))
        # The average is free of much of the noise that a high learning rate leaves.
        _blend(model.network.weights, best.copies, 0.4 if np.isfinite(record) else 1.0)


def _blend(sources: Any, targets: Any, share: float) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.assign(ops.convert_to_numpy(share * source + (1 - share) * target))
