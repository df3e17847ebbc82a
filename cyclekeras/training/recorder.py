"""The callback that shows a run's progress and keeps its history and checkpoint."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import keras
from tqdm import tqdm

CHECKPOINT_SECONDS = 60
_RECORDS = 100
_LOOK_SECONDS = 0.25


def save_atomically(model: keras.Model, path: Path) -> None:
    """Save so that a crash leaves the earlier file whole."""
    draft = path.with_name(f".{path.name}")
    model.save(draft)
    draft.replace(path)


class Recorder(keras.callbacks.Callback):
    """Draws a progress bar on standard error, appends to the history and saves every minute."""

    def __init__(self, history_path: Path, checkpoint_path: Path) -> None:
        super().__init__()
        self.history_path = history_path
        self.checkpoint_path = checkpoint_path

    def on_train_begin(self, logs: Any = None) -> None:
        self._recorded = float(self.model.progress)
        self._looked = self._saved = time.monotonic()
        self._unrecorded: dict[str, float] = {}
        self._drop_history_after(int(self.model.optimizer.iterations))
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
        if now - self._saved >= CHECKPOINT_SECONDS:
            save_atomically(self.model, self.checkpoint_path)
            self._saved = time.monotonic()

    def on_train_end(self, logs: Any = None) -> None:
        progress = self._show(self._unrecorded)
        if self._unrecorded:
            self._record(progress)
        self._bar.close()

    def _show(self, logs: dict[str, float]) -> float:
        progress = float(self.model.progress)
        if logs:
            self._bar.set_postfix(logs, refresh=False)
        self._bar.update(progress - self._bar.n)
        return progress

    def _record(self, progress: float) -> None:
        row = {"step": int(self.model.optimizer.iterations), "progress": progress}
        with self.history_path.open("a", encoding="utf-8") as history:
            print(json.dumps(row | self._unrecorded), file=history)
        self._recorded, self._unrecorded = progress, {}
        self.model.reset_metrics()

    def _drop_history_after(self, step: int) -> None:
        """A resumed run repeats the steps since its checkpoint."""
        lines = self.history_path.read_text("utf-8").splitlines(keepends=True)
        kept = [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step]
        self.history_path.write_text("".join(kept), "utf-8")
