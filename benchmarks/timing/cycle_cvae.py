"""CycleCVAE and CycleBase on digit tiles, and the affine model."""

import dataclasses
import functools
import itertools
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

import cyclekeras as ck
from cyclekeras.cycle_cvae.digit_tiles.data import digit_tiles
from cyclekeras.cycle_cvae.preset import DIGIT_TILES
from cyclekeras.io.arrays import Array
from timing import clocks, options
from timing.stored import Stored

ROWS = (1, 1000, 10_000)


def cases(folder: Path) -> clocks.Cases:
    keras.config.set_dtype_policy(options.DTYPE.value)
    pictures, labels = digit_tiles()
    x, y = (np.resize(side, (ROWS[-1], *side.shape[1:])) for side in (pictures, labels))

    @functools.cache
    def model(latent_size: int = DIGIT_TILES.latent_size) -> Any:
        preset = dataclasses.replace(DIGIT_TILES, latent_size=latent_size)
        return preset.build(Array(pictures), labels.tolist())

    def steps(model: Any, x: np.ndarray, y: np.ndarray) -> clocks.Row:
        return clocks.steps(model, [90, 900], lambda n: itertools.repeat((x[:n], y[:n])), [200, 40])

    def affine_steps() -> clocks.Row:
        affine = ck.models.AffineCycleCVAE(6, 2, 4, tries=0)
        affine.compile("adam", jit_compile=True, steps_per_execution=20)
        rows = np.random.default_rng(0).normal(size=(900, 8)).astype("float32")
        return steps(affine, rows[:, :6], rows[:, 6:])

    stored = Stored(model, folder, {"model": "cycle-cvae", "label_counts": [1] * len(labels)})

    def sample_words(count: int) -> list[Any]:
        return ["sample", stored.run, "--count", count, "--out", folder / f"{count}.npy"]

    yield "step/cycle_cvae", lambda: steps(model(), x, y)
    yield "step/cycle_base", lambda: steps(model(0), x, y)
    yield "step/affine", affine_steps
    yield "infer/python", lambda: clocks.on_rows("rows", ROWS, model().infer, x)
    yield "sample/python", lambda: clocks.on_rows("rows", ROWS, model().sample, y)
    yield from stored.cases()
    if clocks.ON_TENSORFLOW:
        served = partial(clocks.calls, "rows", ROWS)
        yield "infer/saved_model", partial(served, lambda n: stored.request("infer", x=x[:n]))
        yield (
            "sample/saved_model",
            partial(served, lambda n: stored.request("sample", y=y[:n], seed=0)),
        )
    yield "sample/command", partial(clocks.commands, "rows", (1, ROWS[-1]), sample_words)
