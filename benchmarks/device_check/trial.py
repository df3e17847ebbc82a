"""One case on one device, in a process of its own."""

import itertools
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

import cyclekeras as ck
from device_check import meters, probes
from device_check.cases import CASES


class Trial:
    """The stages of a case. They return plain values, which another process compares."""

    def __init__(self, name: str, small: bool, folder: Path) -> None:
        self._compilations = meters.count_compilations(Path(tempfile.mkdtemp(dir=folder)))
        keras.utils.set_random_seed(0)
        self._case = CASES[name](small)
        self._steps = 4 if small else 20
        self._path = folder / f"{name}.keras"

    def uses_xla(self) -> bool:
        return bool(self._case.model.jit_compile)

    def train(self, xla: bool) -> np.ndarray:
        """The mean loss so far, after each step. XLA decides the batches' shapes and the noise."""
        model = self._case.model
        if xla != self.uses_xla():
            model.compile(
                model.optimizer, jit_compile=xla, steps_per_execution=model.steps_per_execution
            )
        self._batches = list(itertools.islice(self._case.batches(), self._steps))
        self._cold = self._fit()
        return np.array(self._cold.losses)

    def save(self) -> bool:
        """Whether the weights and the optimizer's state come back from the file bit for bit."""
        self._case.model.save(self._path)
        states = (
            [*map(keras.ops.convert_to_numpy, [*model.weights, *model.optimizer.variables])]
            for model in (self._case.model, keras.saving.load_model(self._path))
        )
        return all(np.array_equal(*pair) for pair in zip(*states, strict=True))

    def query(self, from_file: bool) -> dict[str, Any]:
        """What the trained model computes, or the model that the other process has saved."""
        case = self._case
        model = keras.saving.load_model(self._path) if from_file else case.model
        found: dict[str, Any] = {
            "outputs": {name: np.asarray(value) for name, value in case.outputs(model).items()}
        }
        if case.fragile_term:
            found["gradient"] = probes.term_gradient(model, case.fragile_term, self._batches[0])
        if case.fragile_term == "compatibility":
            found["noise"], found["inverse"] = probes.flow_inverse(model.encoder)
        return found

    def costs(self) -> dict[str, Any]:
        """Takes the same steps again. What they took longer the first time was compiling."""
        warm = self._fit()
        timed_steps = self._steps - self._case.model.steps_per_execution
        return {
            "machine": meters.machine(),
            "compilations": self._compilations(),
            "compile_seconds": self._cold.ends[-1] - warm.ends[-1],
            "step_seconds": (warm.ends[-1] - warm.ends[0]) / timed_steps,
            "peak_bytes": meters.peak_bytes(),
        }

    def _fit(self) -> "_Course":
        model, course, start = self._case.model, _Course([], []), time.perf_counter()

        def record(batch: int, logs: dict[str, Any]) -> None:
            course.losses.append(float(logs["loss"]))  # This waits for the device.
            course.ends.append(time.perf_counter() - start)

        model.fit(
            ck.backend.as_pipeline(iter(self._batches), model.varying_shapes),
            steps_per_epoch=self._steps,
            shuffle=False,
            verbose=0,
            callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=record)],
        )
        return course


class _Course(NamedTuple):
    losses: list[float]
    ends: list[float]
