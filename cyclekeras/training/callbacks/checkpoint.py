"""Callbacks that save all that training needs to go on from the very same step."""

import contextlib
import json
import os
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from cyclekeras.backend import DataPosition
from cyclekeras.errors import DivergenceError, InputError, tell
from cyclekeras.io import ownership
from cyclekeras.training import storage
from cyclekeras.training.callbacks.interruption import Interruption
from cyclekeras.training.callbacks.pace import Pace

_LEAST_SECONDS = 5.0
_TRAINING_PER_SAVING = 50


class CheckpointFiles:
    """The newest checkpoint in a folder, and the one before it."""

    def __init__(self, folder: Path) -> None:
        self.newest = folder / "checkpoint.keras"
        self.former = folder / "checkpoint-before.keras"

    def exist(self) -> bool:
        return self.newest.exists() or self.former.exists()

    def save(self, model: keras.Model) -> None:
        storage.write_atomically(self.newest, model.save, self.former)

    def usable(self) -> str | None:
        """The newest whole one. A damaged one is set aside, so that it displaces no good one."""
        for path in self.newest, self.former:
            if not path.exists():
                continue
            if storage.is_whole(path):
                return str(path.resolve())
            aside = path.replace(path.with_suffix(".damaged"))
            then = "going back to the one before" if self.exist() else "starting from the beginning"
            tell(f"{path} is damaged and is now called {aside.name}; {then}")
        return None

    def remove(self) -> None:
        for path in self.former, self.newest:
            path.unlink(missing_ok=True)


class Saver(keras.callbacks.Callback):
    """The saving half of `Checkpoint`, which describes it.

    Args:
        batches_done: How many batches of its stream the model had before this `fit`.
    """

    def __init__(
        self, folder: str | os.PathLike[str], seconds: float | None = None, batches_done: int = 0
    ) -> None:
        super().__init__()
        self.folder = Path(folder)
        self.seconds = seconds
        self.batches_done = batches_done
        self.files = CheckpointFiles(self.folder)
        self._interruption: Interruption | None = None

    @contextlib.contextmanager
    def guarding(self, model: Any, pace: Pace) -> Iterator[None]:
        """Wraps `fit`, since Keras tells its callbacks of no exception."""
        self._workers = model.workers
        self._steps = model.steps_per_execution
        try:
            with Interruption() as self._interruption:
                yield
            if self._interruption.received:  # It came during the last save.
                self._interruption.stop()
        except DivergenceError as error:
            kept = f" Its weights are in {self.files.newest}." if self._save(self._next) else ""
            raise DivergenceError(f"{error}{kept}") from None
        finally:
            self._interruption = None

    def on_train_begin(self, logs: Any = None) -> None:
        if self._interruption is None:
            raise TypeError("This callback needs a model built on `cyclekeras.training.Model`.")
        self._epoch = self._next = 0
        self._has_trained = False
        self._rest(0.0)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Before a batch, not after: by now every callback has finished with the step or epoch.
        self._stop_if_asked(batch)
        if time.monotonic() >= self._due:
            self._save(batch)
        self._next, self._has_trained = batch + self._steps, True

    def on_train_end(self, logs: Any = None) -> None:
        self._stop_if_asked(self._next)
        self._conclude()

    def _conclude(self) -> None:
        self._save(self._next)

    def _stop_if_asked(self, batch: int) -> None:
        assert self._interruption is not None
        if self._workers.any(self._interruption.received is not None):
            if self._save(batch):
                tell(f"saved {self.files.newest}; the same command goes on from there")
            self._workers.any(True)  # A worker that left now could take the chief down mid-save.
            self._interruption.stop()

    def _save(self, batch: int) -> bool:
        if not self._has_trained:  # Nothing is new, and the first step may have yet to build.
            return False
        self.model.position = DataPosition(self._epoch, self.batches_done + batch)
        began = time.monotonic()
        try:
            if self._workers.is_chief:
                self.files.save(self.model)
        except OSError as error:
            left = "the one before still stands" if self.files.exist() else "there is none yet"
            tell(f"could not write a checkpoint ({error}); {left}")
            return False
        finally:
            self._rest(time.monotonic() - began)
        return self._workers.is_chief

    def _rest(self, saving_seconds: float) -> None:
        pause = max(_LEAST_SECONDS, _TRAINING_PER_SAVING * saving_seconds)
        self._due = time.monotonic() + (pause if self.seconds is None else self.seconds)


class Checkpoint(Saver):
    """Makes a `fit` that was stopped, in whatever way, go on from its last checkpoint.

    A checkpoint holds the weights, the optimizer, the seeds, the schedules' progress and the
    position in the data. It is written atomically from time to time, on Ctrl-C and SIGTERM, and if
    the loss diverges. Run the same program again to resume; if it begins with
    `keras.utils.set_random_seed`, it ends with the weights of an unbroken run. The checkpoints are
    deleted when `fit` completes.

    Args:
        folder: For this one call of `fit`. It is locked against other processes.
        seconds: The time between saves. By default 50 times what a save takes, and at least 5 s.

    Example:
        >>> model = ck.models.VAE(ck.layers.Gaussian(units=1), ck.layers.Gaussian(units=2))
        >>> model.compile("adam", run_eagerly=True)
        >>> saving = ck.training.Checkpoint("checkpoints")
        >>> model.fit(ck.data.pinwheel(8)[0], epochs=2, callbacks=[saving], verbose=0).epoch
        [0, 1]
    """

    def __init__(self, folder: str | os.PathLike[str], seconds: float | None = None) -> None:
        super().__init__(folder, seconds)
        self._plan_path = self.folder / "fit.json"

    @contextlib.contextmanager
    def guarding(self, model: Any, pace: Pace) -> Iterator[None]:
        self._pace = pace
        with contextlib.ExitStack() as self._held, super().guarding(model, pace):
            yield

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        model = self.model
        if (path := self._workers.ask_chief(self._claim)) is None:
            return
        with model.engine.scope(), zipfile.ZipFile(require_shared(path)) as archive:
            saved = json.loads(archive.read("config.json"))
            storage.pop_format(saved["config"])
            if not model.built:
                model.build_from_config(saved["build_config"])
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
        model.load_weights(path)
        position, epoch_steps = model.seeker.skip_to(model.position)
        self._pace.resume(epoch_steps, keep_rate=position == model.position)
        self._epoch, self._next = position.epoch, position.batch
        tell(f"resuming from {path} at epoch {position.epoch + 1}, batch {position.batch + 1}")

    def _claim(self) -> str | None:
        self._held.callback(storage.lock_folder(self.folder).release)
        plan = {"model": type(self.model).__name__}
        plan |= {name: self.params[name] for name in ("epochs", "steps")}
        earlier = ownership.read_mark(self._plan_path)
        if self._plan_path.exists() and earlier.keys() != plan.keys():
            raise InputError("is not ours; give Checkpoint a folder of its own", self._plan_path)
        if not self.files.exist():
            storage.write_text(self._plan_path, json.dumps(plan))
        elif earlier != plan:
            raise InputError(
                "holds the checkpoint of a fit with another model or length; repeat that fit, or "
                "choose another folder",
                self.folder,
            )
        return self.files.usable()

    def _conclude(self) -> None:
        if self._workers.is_chief:
            self.files.remove()
            self._plan_path.unlink(missing_ok=True)


def require_shared(path: str) -> str:
    """The path of a file that the chief has chosen, if this worker can see it too."""
    if not Path(path).is_file():
        raise InputError(
            "is missing on this worker; keep the folder on a disk that all share", path
        )
    return path
