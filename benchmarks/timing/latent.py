"""CyGen and its baselines, at their default sizes, on a table of six columns."""

import dataclasses
import functools
import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cyclekeras as ck
from cyclekeras.cygen.preset import MODELS
from cyclekeras.io.arrays import Array
from cyclekeras.samplers.sampler import METHODS
from timing import clocks, options
from timing.stored import Stored

ROWS = (1, 1000, 10_000)
CHAINS = (100, 1000)


def build(kind: str, x: np.ndarray, preset: str = "default") -> Any:
    """A model that is past its pretraining."""
    settings = ck.models.LatentPreset.for_data(kind, x, preset)
    settings = dataclasses.replace(settings, pretraining=0.0, precision=options.DTYPE.value)
    model = settings.build(kind, Array(x))
    model.fits_mixture_itself = False
    return model


def steps(model: Any, x: np.ndarray, sizes: list[int], timed: list[int]) -> clocks.Row:
    return clocks.steps(model, sizes, lambda size: itertools.repeat((x[:size],)), timed)


def cases(folder: Path) -> clocks.Cases:
    x = np.hstack([ck.data.pinwheel(ROWS[-1], seed)[0] for seed in range(3)]).astype("float32")
    model = functools.cache(lambda kind: build(kind, x))

    @functools.cache
    def cygen() -> Any:
        model("cygen").fit_mixture(x[:200])
        return model("cygen")

    def sample(method: str, count: int) -> clocks.Work:
        sampler = dataclasses.replace(cygen().sampler, method=method, steps=20)
        return partial(cygen().sample, count, seed=0, sampler=sampler)

    stored = Stored(cygen, folder, {"model": "cygen", "columns": None, "preset": {"label": ""}})

    def sample_words(count: int) -> list[Any]:
        return ["sample", stored.run, "--count", count, "--out", folder / f"{count}.npy"]

    def train_words(_: int) -> list[Any]:
        np.save(folder / "x", x)
        return ["train", "cygen", "--data", folder / "x.npy", "--steps=2", "--out", folder / "new"]

    for kind in MODELS:
        yield f"step/{kind}", lambda kind=kind: steps(model(kind), x, [256, 2560], [50, 10])
    for method in METHODS:
        yield f"{method}", partial(clocks.calls, "chains of 20", CHAINS, partial(sample, method))
    yield "encode/python", lambda: clocks.on_rows("rows", ROWS, cygen().encode, x)
    yield "decode/python", lambda: clocks.on_rows("rows", ROWS, cygen().decode, x)
    yield from stored.cases()
    if clocks.ON_TENSORFLOW:
        encode = partial(clocks.calls, "rows", ROWS, lambda n: stored.request("encode", x=x[:n]))
        yield "encode/saved_model", encode
        served = partial(clocks.calls, "chains of 100", (1, *CHAINS))
        yield (
            "sample/saved_model",
            partial(served, lambda n: stored.request("sample", count=n, seed=0)),
        )
    yield "sample/command", partial(clocks.commands, "chains of 100", (1, CHAINS[-1]), sample_words)
    yield "train/command", partial(clocks.commands, "steps, with scores", [2], train_words)
