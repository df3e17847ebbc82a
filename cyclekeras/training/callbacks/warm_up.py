"""The callback that takes a model from its warm-up to its own objective."""

import math
from collections.abc import Sequence
from typing import Any, override

import keras
from keras.callbacks import EarlyStopping, ModelCheckpoint, ReduceLROnPlateau

from cyclekeras.backend import as_number
from cyclekeras.training.callbacks.pace import Pace

ROUNDING = 1e-6
"""Covers the rounding of a progress that is summed in float32."""

_STEPS_BETWEEN_LOOKS = 20


class WarmUp(keras.callbacks.Callback):
    """Keeps callbacks that watch the loss from settling for a model that is still warming up.

    Where `EarlyStopping` would stop, the warm-up is shortened instead. When it ends, the model may
    swap its training step, and the `watchers` forget the best loss that they have seen.
    """

    def __init__(self, pace: Pace, watchers: Sequence[keras.callbacks.Callback]) -> None:
        super().__init__()
        self.pace, self.watchers = pace, watchers
        self._thresholds = {c: c.best for c in watchers if isinstance(c, ModelCheckpoint)}

    @override
    def on_train_begin(self, logs: Any = None) -> None:
        self._end = self.model.warm_up - ROUNDING
        self._warming = as_number(self.model.progress) < self._end

    @override
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._next_look = 0.0

    @override
    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        """It looks seldom: on JAX, looking is slow."""
        if batch < self._next_look:
            return
        model, self._next_look = self.model, math.inf
        model.make_train_function()
        if (left := self._end - as_number(model.progress)) > 0:
            per_step = as_number(model.progress_per_step)
            self._next_look = batch + (left // per_step // 2 if per_step else _STEPS_BETWEEN_LOOKS)
        elif self._warming:
            self._warming = False
            for watcher in self.watchers:
                if isinstance(watcher, EarlyStopping | ReduceLROnPlateau):
                    watcher.on_train_begin()
            for checkpoint, threshold in self._thresholds.items():
                checkpoint.best = threshold

    @override
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        stoppers = (watcher for watcher in self.watchers if isinstance(watcher, EarlyStopping))
        if self._warming and any(0 < epoch == stopper.stopped_epoch for stopper in stoppers):
            self.model.stop_training = False
            # The rest of the warm-up takes as long again, unless it was to end sooner anyway.
            progress, done = as_number(self.model.progress), epoch + 1
            planned = (self._end - progress) / (1 - progress) * (self.params["epochs"] - done)
            if planned > done and not self.pace.warm_up_epochs:
                self.pace.warm_up_epochs = 2 * done
