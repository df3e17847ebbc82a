"""The callback that fits a model's schedules to the length of its run."""

import math
import time
from typing import Any

import keras

from cyclekeras.backend import as_number
from cyclekeras.errors import DivergenceError

UNKNOWN_LENGTH_STEPS = 1000
"""How long a run or an epoch is taken to be while its length is unknown."""

_CLOCK_UPDATES = 300


class Pace(keras.callbacks.Callback):
    """Carries `model.progress` from where it is to 1 over a call of `fit`, which adds one itself.

    It also raises `DivergenceError` when the loss is not finite.

    Args:
        seconds: Follow the clock instead of the steps, and stop this long after `fit` began.
    """

    def __init__(self, seconds: float | None = None) -> None:
        super().__init__()
        self.seconds = seconds
        self._epoch_steps = UNKNOWN_LENGTH_STEPS
        self._keeps_rate = False

    def resume(self, epoch_steps: int, keep_rate: bool) -> None:
        """Go on from a checkpoint. Within an epoch, the rate that it holds is the right one."""
        self._epoch_steps = epoch_steps or self._epoch_steps
        self._keeps_rate = keep_rate

    def on_train_begin(self, logs: Any = None) -> None:
        self._began = time.monotonic()
        self._first_step_done: float | None = None
        self._next_update = 0.0
        self._workers = self.model.workers

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        steps = (self.params["steps"] or self._epoch_steps) * (self.params["epochs"] - epoch)
        if self.seconds is not None:
            self.model.progress_per_step.assign(0.0)
        elif not self._keeps_rate:
            self.model.progress_per_step.assign((1 - as_number(self.model.progress)) / steps)
        self._keeps_rate = False

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._epoch_steps = batch + 1
        if not math.isfinite(logs["loss"]):
            raise DivergenceError(
                f"The loss or its gradient was not finite at step {batch + 1} of the epoch. The "
                "model keeps its last good weights. Check the data, or lower the learning rate."
            )
        if self.seconds is not None:
            self._follow_clock(self._began + self.seconds)

    def _follow_clock(self, deadline: float) -> None:
        # By one clock, or the workers' schedules and then their weights would drift apart.
        now, deadline = self._workers.chiefs([time.monotonic(), deadline])
        if self._first_step_done is None:  # The first step compiles, which is no progress.
            self._first_step_done, self._start = now, as_number(self.model.progress)
        start = self._first_step_done
        if now >= deadline:
            self.model.progress.assign(1.0)
            self.model.stop_training = True
        elif now >= self._next_update:
            # Not at every step: on JAX, touching the model copies its state out of the loop.
            self._next_update = now + (deadline - start) / _CLOCK_UPDATES
            share = (now - start) / (deadline - start)
            self.model.progress.assign(self._start + (1 - self._start) * share)
