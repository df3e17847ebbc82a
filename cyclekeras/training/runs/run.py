"""A run folder: settings, checkpoint, history, metrics and the finished model."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, cast

import keras
import numpy as np

from cyclekeras.backend import DataPosition, as_number, as_pipeline, current_workers
from cyclekeras.errors import InputError, located, tell
from cyclekeras.io import ownership
from cyclekeras.io.streams import Stream
from cyclekeras.report import write_report
from cyclekeras.report.pictures import save_loss_curves
from cyclekeras.training import storage
from cyclekeras.training.callbacks.checkpoint import CheckpointFiles, Saver, require_shared
from cyclekeras.training.callbacks.pace import Pace
from cyclekeras.training.callbacks.recorder import Recorder, read_history
from cyclekeras.training.model import Model
from cyclekeras.training.runs.budget import Budget
from cyclekeras.training.runs.settings import (
    FILES,
    Settings,
    changes,
    describe,
    read_settings,
    require_resumable,
    updated,
    write_settings,
)

_WARM_UP = "warm-up"
_ROUNDING = 2.0**-24
"""The most that one step adds to the error of a progress summed in float32."""


def _file(name: str) -> Any:
    return property(lambda run: run.folder / name)


class Run:
    """One training run in a folder: `start`, `fit`, `finish`, `record_metrics`. Later, `load`.

    The same calls resume a run that was stopped anywhere among them. Under a strategy with several
    workers, each makes them inside its scope, and only the chief writes to the folder.

    Args:
        overwrite: Start again, whatever run the folder holds.
        resume_anyway: Resume although the data, the budget or the settings differ. The model takes
            the new `learning_rate`, and keeps all else that is saved with it.
        checkpoint_seconds: The time between checkpoints; see `Checkpoint`.
        chosen: The settings that the user named. A run of an earlier release that lacks one of
            them is not resumed. Other settings that it lacks do not count.

    Example:
        >>> x, budget = ck.data.pinwheel(8)[0].astype("float32"), ck.training.Budget(steps=2)
        >>> def build():
        ...     model = ck.models.VAE(ck.layers.Gaussian(units=1), ck.layers.Gaussian(units=2))
        ...     model.compile("adam", run_eagerly=True)
        ...     return model
        >>> run = ck.training.Run("run")
        >>> model = run.start({"model": "vae"}, budget, build)
        >>> run.fit(model, [(x,)] * 2, budget, steps_per_epoch=1)
        >>> run.finish(model)
        >>> run.record_metrics({"steps": model.steps_taken})
        {'steps': 2}
    """

    model_path: Path = _file("model.keras")
    checkpoint_path: Path = _file("checkpoint.keras")
    settings_path: Path = _file("settings.json")
    history_path: Path = _file("history.jsonl")
    metrics_path: Path = _file("metrics.json")
    log_folder: Path = _file("tensorboard")

    def __init__(
        self,
        folder: str | os.PathLike[str],
        overwrite: bool = False,
        resume_anyway: bool = False,
        checkpoint_seconds: float | None = None,
        chosen: Collection[str] = (),
    ) -> None:
        if overwrite and resume_anyway:
            raise InputError("give --overwrite or --resume_anyway, not both")
        self.folder = Path(folder)
        self.overwrite = overwrite
        self.resume_anyway = resume_anyway
        self.checkpoint_seconds = checkpoint_seconds
        self.chosen = chosen
        self._lock: Any = None

    @property
    def settings(self) -> Settings:
        """What `start` was given. `model` names the kind of model."""
        return cast(Settings, read_settings(self.folder)[0])

    @property
    def inputs(self) -> list[str]:
        """The files, folders and patterns of shards that the run was trained on."""
        return _files_in(self.settings)

    @property
    def history(self) -> list[dict[str, float]]:
        """The step, progress and mean loss terms, about a hundred times over the run."""
        return read_history(self.history_path)

    def warm_up(self) -> "Run":
        """The run in the subfolder `warm-up`, with the same options. It records no metrics."""
        options = self.overwrite, self.resume_anyway, self.checkpoint_seconds, self.chosen
        return Run(self.folder / _WARM_UP, *options)

    def start(
        self, settings: Mapping[str, Any], budget: Budget, build: Callable[[], Model]
    ) -> Model:
        """Lock the folder. Return the compiled model: as it was last saved, or from `build`."""
        wanted = json.loads(json.dumps({**settings, "budget": budget.limit}))
        workers, was_there = current_workers(), self.folder.exists()
        try:
            saved, changed = workers.ask_chief(lambda: self._claim(wanted))
            if not workers.is_chief:
                self._scratch = tempfile.TemporaryDirectory(prefix="cyclekeras-")
                self.folder = Path(self._scratch.name)
            if saved is None:
                model = build()
                model.position = DataPosition()
                self._clear()
            else:
                model = self._resumed(require_shared(saved), changed)
        except BaseException:
            if self._lock and not was_there and not self._holds_more_than({storage.LOCK_NAME}):
                shutil.rmtree(self.folder)
            self._unlock()
            raise
        if saved is None or not workers.is_chief:
            write_settings(self.folder, wanted, storage.FORMAT_VERSION)
        else:
            earlier, version = read_settings(self.folder)
            write_settings(self.folder, updated(earlier, wanted, changed), version)
        return model

    def fit(
        self,
        model: Model,
        batches: Iterable[Any],
        budget: Budget,
        steps_per_epoch: int,
        reserve_seconds: float = 5.0,
        varying: bool = False,
    ) -> None:
        """Train for what is left of the budget, with a progress bar and checkpoints.

        Args:
            batches: An endless stream of nests of NumPy arrays, the same at every start.
            reserve_seconds: What saving and evaluating will need of a budget in minutes.
            varying: Whether the batches differ in shape.
        """
        done, progress = (model.position or DataPosition()).batch, as_number(model.progress)
        if budget.minutes is None:
            steps = (budget.steps or (budget.epochs or 0) * steps_per_epoch) - done
            if steps <= 0:
                return
            # Worked out afresh, the rate would round differently from that of an unbroken run.
            end, pace = progress + steps * as_number(model.progress_per_step), Pace()
            pace.resume(steps, keep_rate=done > 0 and abs(end - 1) < _ROUNDING * (done + 10))
        elif done and progress >= 1:
            return
        else:
            seconds = 60 * budget.minutes * (1 - progress) - reserve_seconds
            steps, pace = None, Pace(budget.started + seconds - time.monotonic())
        pace.resumes = True  # The run's schedules go on, however far they have come.
        rest = batches.after(done) if isinstance(batches, Stream) else islice(batches, done, None)
        recorder = Recorder(self.history_path, self.log_folder)
        try:
            model.fit(
                as_pipeline(islice(rest, steps), varying),
                steps_per_epoch=steps,
                shuffle=False,
                verbose=0,
                callbacks=[pace, recorder, Saver(self.folder, self.checkpoint_seconds, done)],
            )
        except BaseException:
            self._unlock()
            raise

    def finish(self, model: Model) -> None:
        """Save the model in place of the checkpoints, and draw its loss curves."""
        checkpoints = CheckpointFiles(self.folder)
        if checkpoints.newest.exists():
            checkpoints.former.unlink(missing_ok=True)  # Room for the model, on a full disk.
        storage.write_atomically(self.model_path, model.save)
        checkpoints.remove()
        history = self.history if self.history_path.exists() else []
        curves = {term: [row[term] for row in history] for term in ("loss", *model.term_names)}
        save_loss_curves(self.folder / "losses.png", curves, [row["step"] for row in history])

    def record_metrics(self, metrics: dict[str, Any]) -> dict[str, Any]:
        """Write the metrics, which marks the run as finished, and its report. Returns them."""
        storage.write_json(self.metrics_path, metrics)
        write_report(self.folder)
        self._unlock()
        return metrics

    def load(self, compile: bool = False) -> Any:
        """The trained model, and with `compile` its optimizer."""
        if self.settings and not self.model_path.is_file():
            raise InputError("is unfinished; repeat its train command to resume it", self.folder)
        return _open(self._whole_model(), compile)

    def _claim(self, settings: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """The file to resume from, if any, and the settings that have changed."""
        ours = {storage.LOCK_NAME, _WARM_UP, f".{self.settings_path.name}"}
        if not ownership.is_run_folder(self.folder) and self._holds_more_than(ours):
            raise InputError("is not empty and is not a run folder", self.folder)
        for name in ownership.RUN_FILES:
            ownership.keep_off_inputs(self.folder / name, _files_in(settings))
        self._lock = self._lock or storage.lock_folder(self.folder)
        checkpoints, trained = CheckpointFiles(self.folder), self.model_path.exists()
        if self.overwrite or not (trained or checkpoints.exist()):
            return None, {}
        earlier, version = read_settings(self.folder)
        changed = changes(
            earlier, settings, None if version == storage.FORMAT_VERSION else self.chosen
        )
        if trained and (changed or self.metrics_path.exists()):
            raise InputError(
                "holds a finished run; give another --out, or --overwrite to replace it",
                self.folder,
            )
        with located(self.folder):
            require_resumable(changed, self.resume_anyway)
        return self._whole_model() if trained else checkpoints.usable(), changed

    def _resumed(self, path: str, changed: dict[str, Any]) -> Model:
        model = _open(path, compile=True)
        if not model.compiled:  # A baseline that learns nothing.
            return model
        if model.position is None:  # Format 0 kept neither the place nor the seeds.
            model.position = DataPosition(batch=model.steps_taken)
            state = model.seed_generator.state
            state.assign_add(np.array([0, model.position.batch], state.dtype))
        tell(f"resuming {self.folder} after step {model.steps_taken}")
        if changed:
            tell(
                f"going on with changes in {describe(changed)}; the model keeps its networks, "
                "vocabulary, scaling and loss weights"
            )
        if "learning_rate" in changed:
            model.optimizer.learning_rate = changed["learning_rate"][1]
        return model

    def _whole_model(self) -> str:
        if not storage.is_whole(self.model_path):
            raise InputError("is damaged or cut short", self.model_path)
        return str(self.model_path.resolve())

    def _holds_more_than(self, names: set[str]) -> bool:
        return self.folder.exists() and any(p.name not in names for p in self.folder.iterdir())

    def _clear(self) -> None:
        """Delete what an earlier run wrote, and nothing that the user put beside it."""
        for name in ownership.RUN_RESULTS:
            (self.folder / name).unlink(missing_ok=True)

    def _unlock(self) -> None:
        if self._lock is not None:
            self._lock.release()
        self._lock = None


def _files_in(settings: Mapping[str, Any]) -> list[str]:
    """A named data set is no path."""
    files = (settings.get(name) for name in FILES)
    return [file for file in files if isinstance(file, str) and Path(file).is_absolute()]


def _open(path: str, compile: bool) -> Any:
    with located(path):
        return keras.saving.load_model(path, compile=compile)
