"""A run folder: settings, checkpoint, history, metrics and the finished model."""

import dataclasses
import hashlib
import itertools
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cyclekeras.backend import as_pipeline
from cyclekeras.errors import InputError
from cyclekeras.metrics.pictures import save_loss_curves
from cyclekeras.training.model import Model
from cyclekeras.training.pace import Pace
from cyclekeras.training.recorder import Recorder, save_atomically


@dataclasses.dataclass(frozen=True)
class Budget:
    """How long to train: exactly one of epochs, steps and minutes.

    Attributes:
        started: The `time.monotonic()` from which the minutes count.
    """

    epochs: int | None = None
    steps: int | None = None
    minutes: float | None = None
    started: float = dataclasses.field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if len(self.limit) != 1 or not all(0 < value < np.inf for value in self.limit.values()):
            raise InputError("give one positive value of --epochs, --steps or --minutes")

    @property
    def limit(self) -> dict[str, float]:
        """The one limit that is set, by name."""
        limits = {"epochs": self.epochs, "steps": self.steps, "minutes": self.minutes}
        return {name: value for name, value in limits.items() if value is not None}


def fingerprint(*data: Any) -> str:
    """A digest of arrays and JSON values. In the settings, it stops a resume on other data."""
    digest = hashlib.sha256()
    for item in data:
        digest.update(item.tobytes() if isinstance(item, np.ndarray) else json.dumps(item).encode())
    return digest.hexdigest()[:16]


class Run:
    """One training run in a folder: `start`, `fit`, `finish`. Later, `load`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.model_path = self.folder / "model.keras"
        self.checkpoint_path = self.folder / "checkpoint.keras"
        self.settings_path = self.folder / "settings.json"
        self.history_path = self.folder / "history.jsonl"
        self.metrics_path = self.folder / "metrics.json"

    @property
    def settings(self) -> dict[str, Any]:
        """What `start` was given. `model` names the kind of model."""
        if not self.settings_path.is_file():
            raise InputError("not a run folder: it has no settings.json", self.folder)
        return json.loads(self.settings_path.read_text("utf-8"))

    @property
    def history(self) -> list[dict[str, float]]:
        """The step, progress and mean loss terms, about a hundred times over the run."""
        return [json.loads(line) for line in self.history_path.read_text("utf-8").splitlines()]

    def start(self, settings: dict[str, Any], budget: Budget, build: Callable[[], Model]) -> Model:
        """The compiled model: from the checkpoint of an unfinished run, or else from `build`."""
        settings = json.loads(json.dumps({**settings, "budget": budget.limit}))
        if self.model_path.exists():
            raise InputError("holds a finished run; choose another --out", self.folder)
        if self.checkpoint_path.exists():
            earlier = self.settings
            if changed := [k for k in settings | earlier if settings.get(k) != earlier.get(k)]:
                raise InputError(
                    f"holds an unfinished run that differs in {', '.join(changed)}; repeat its "
                    "command to resume it, or choose another --out",
                    self.folder,
                )
            return keras.saving.load_model(self.checkpoint_path)
        if not self.settings_path.exists() and self.folder.exists() and any(self.folder.iterdir()):
            raise InputError("is not empty and is not a run folder", self.folder)
        model = build()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._write_json(self.settings_path, settings)
        self.history_path.write_text("")
        return model

    def fit(
        self,
        model: Model,
        batches: Iterator[Any],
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
        done = int(model.optimizer.iterations)
        if budget.minutes is None:
            total = budget.steps or (budget.epochs or 0) * steps_per_epoch
            if done >= total:
                return
            steps, pace = total - done, Pace()
        else:
            seconds = 60 * budget.minutes * (1 - float(model.progress)) - reserve_seconds
            total, steps, pace = None, None, Pace(budget.started + seconds - time.monotonic())
        model.fit(
            as_pipeline(itertools.islice(batches, done, total), varying),
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=[pace, Recorder(self.history_path, self.checkpoint_path)],
        )

    def finish(self, model: Model) -> None:
        """Save the model, which marks the run as finished, and draw its loss curves."""
        save_atomically(model, self.model_path)
        self.checkpoint_path.unlink(missing_ok=True)
        history = self.history
        curves = {term: [row[term] for row in history] for term in ("loss", *model.term_names)}
        save_loss_curves(self.folder / "losses.png", curves, [row["step"] for row in history])

    def record_metrics(self, metrics: dict[str, Any]) -> dict[str, Any]:
        """Write the metrics, and return them."""
        self._write_json(self.metrics_path, metrics)
        return metrics

    def load(self) -> Any:
        """The finished model."""
        if self.settings and not self.model_path.is_file():
            raise InputError("is unfinished; repeat its train command to resume it", self.folder)
        return keras.saving.load_model(self.model_path, compile=False)

    @staticmethod
    def _write_json(path: Path, content: dict[str, Any]) -> None:
        path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
