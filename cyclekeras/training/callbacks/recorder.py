"""The callback that shows a run's progress and keeps its history."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import keras
from tqdm import tqdm

from cyclekeras.backend import as_number
from cyclekeras.errors import tell
from cyclekeras.training import storage
from cyclekeras.training.callbacks.event_log import EventLog

_RECORDS = 100
_LOOK_SECONDS = 0.25


def read_history(path: Path) -> list[dict[str, Any]]:
    """The whole lines of a history."""
    return [json.loads(line) for line in path.read_text("utf-8").split("\n")[:-1]]


class Recorder(keras.callbacks.Callback):
    """Draws a progress bar on standard error, and writes the history, also for TensorBoard."""

    def __init__(self, history_path: Path, log_folder: Path) -> None:
        super().__init__()
        self.history_path = history_path
        self.log_folder = log_folder

    def on_train_begin(self, logs: Any = None) -> None:
        self._recorded = as_number(self.model.progress)
        self._looked = time.monotonic()
        self._unrecorded: dict[str, float] = {}
        # A resumed run repeats the steps since its checkpoint.
        step = self.model.steps_taken
        earlier = read_history(self.history_path) if self.history_path.exists() else []
        self._rows = [row for row in earlier if row["step"] <= step]
        self._log: EventLog | None = None
        self._failing = False
        self._write()
        self._bar = tqdm(
            desc=self.model.name,
            total=1.0,
            initial=self._recorded,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
            mininterval=0.2 if sys.stderr.isatty() else 10,
        )

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._unrecorded = logs
        now = time.monotonic()
        if now - self._looked < _LOOK_SECONDS:
            return
        self._looked = now
        progress = self._show(logs)
        if progress - self._recorded >= 1 / _RECORDS:
            self._record(progress)

    def on_train_end(self, logs: Any = None) -> None:
        progress = self._show(self._unrecorded)
        if self._unrecorded:
            self._record(progress)
        self._bar.close()

    def _show(self, logs: dict[str, float]) -> float:
        progress = as_number(self.model.progress)
        if logs:
            self._bar.set_postfix(logs, refresh=False)
        self._bar.update(progress - self._bar.n)
        return progress

    def _record(self, progress: float) -> None:
        row = {"step": self.model.steps_taken, "progress": progress}
        self._rows.append(row | self._unrecorded)
        self._write()
        self._recorded, self._unrecorded = progress, {}
        self.model.reset_metrics()

    def _write(self) -> None:
        """A full disk does not end the run. Both files catch up once there is room."""
        try:
            storage.write_text(self.history_path, "".join(f"{json.dumps(r)}\n" for r in self._rows))
            unlogged = self._rows[-1:] if self._log else self._rows
            self._log = self._log or EventLog(self.log_folder)
            for row in unlogged:
                self._log.append(row["step"], {k: v for k, v in row.items() if k != "step"})
            self._failing = False
        except OSError as error:
            if not self._failing:
                tell(f"could not write the history ({error}); training goes on")
            self._log, self._failing = None, True
