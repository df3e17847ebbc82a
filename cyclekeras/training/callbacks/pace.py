"""The callback that fits a model's schedules to the length of its run."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, override

import keras

from cyclekeras.backend import as_number
from cyclekeras.errors import DivergenceError
from cyclekeras.training.arguments import is_pipeline, pipeline_length

UNKNOWN_LENGTH_STEPS = 1000
"""How long a run or an epoch is taken to be while its length is unknown."""

_CLOCK_UPDATES = 300


class Pace(keras.callbacks.Callback):
    """Carries `model.progress` from where it is to its end over a `fit`, which adds one itself.

    It also raises `DivergenceError` when the loss is not finite, unless `fit` has Keras's
    `TerminateOnNaN` to deal with that.

    Args:
        seconds: Follow the clock instead of the steps, and stop this long after `fit` began.

    Example:
        >>> model = ck.models.VAE(ck.layers.Gaussian(units=1), ck.layers.Gaussian(units=2))
        >>> model.compile("adam", run_eagerly=True)
        >>> clock = ck.training.Pace(seconds=0.1)
        >>> _ = model.fit(ck.data.pinwheel(8)[0], epochs=10**6, callbacks=[clock], verbose=0)
        >>> float(model.progress)
        1.0
    """

    def __init__(self, seconds: float | None = None) -> None:
        super().__init__()
        self.seconds = seconds
        self.resumes = self._keeps_rate = False
        self._epoch_steps = UNKNOWN_LENGTH_STEPS

    def prepare(self, options: Mapping[str, Any], callbacks: Sequence[Any]) -> None:
        """Look at the arguments of a `fit` that is about to begin."""
        self._raises = not any(isinstance(c, keras.callbacks.TerminateOnNaN) for c in callbacks)
        self.warm_up_epochs = 0  # Above the present epoch, the warm-up has to end within them.
        # Further epochs would make up for a wrong guess at the length of the first.
        single = options.get("epochs", 1) == options.get("initial_epoch", 0) + 1
        unknown = self.seconds is None and not options.get("steps_per_epoch")
        if single and unknown and is_pipeline(x := options["x"]) and hasattr(x, "cardinality"):
            self._epoch_steps = int(min(pipeline_length(x), 2**31)) or 1

    def resume(self, epoch_steps: int, keep_rate: bool) -> None:
        """Go on from a checkpoint. Within an epoch, the rate that it holds is the right one."""
        self._epoch_steps = epoch_steps or self._epoch_steps
        self.resumes, self._keeps_rate = True, keep_rate

    @override
    def on_train_begin(self, logs: Any = None) -> None:
        self._began = time.monotonic()
        self._first_step_done: float | None = None
        self._next_update = 0.0
        self._workers = self.model.workers

    @override
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        model, progress = self.model, as_number(self.model.progress)
        end, epochs = 1 + (progress > 1), self.params["epochs"]
        if self.warm_up_epochs > epoch:
            end, epochs = model.warm_up, self.warm_up_epochs
        steps = (self.params["steps"] or self._epoch_steps) * (epochs - epoch)
        if self.seconds is not None:
            model.progress_per_step.assign(0.0)
        elif not self._keeps_rate:
            model.progress_per_step.assign((end - progress) / steps)
        self.resumes = self._keeps_rate = False

    @override
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._epoch_steps = batch + 1
        if self._raises and not math.isfinite(logs["loss"]):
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
        start, end = self._first_step_done, 1.0 + (self._start > 1)
        if now >= deadline:
            self.model.progress.assign(end)
            self.model.stop_training = True
        elif now >= self._next_update:
            # Not at every step: on JAX, touching the model copies its state out of the loop.
            self._next_update = now + (deadline - start) / _CLOCK_UPDATES
            share = (now - start) / (deadline - start)
            self.model.progress.assign(self._start + (end - self._start) * share)
