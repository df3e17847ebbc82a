"""CyGen at the paper's sizes, on random inputs, as its authors' code runs it."""

import dataclasses
import functools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from timing import clocks, latent

# The shape of a row, the batch, the steps timed, and the number and length of the chains.
SETTINGS = {"plane": ((2,), 1000, 40, 2000, 100), "mnist": ((28, 28, 1), 100, 4, 100, 10)}


def cases(folder: Path) -> clocks.Cases:
    def rows(data: str) -> np.ndarray:
        return np.random.default_rng(0).random((1000, *SETTINGS[data][0]), dtype="float32")

    @functools.cache
    def model(data: str, kind: str) -> Any:
        return latent.build(kind, rows(data), "paper")

    def step(data: str, kind: str) -> clocks.Row:
        batch, timed = SETTINGS[data][1:3]
        return latent.steps(model(data, kind), rows(data), [batch], [timed])

    def chains(data: str) -> clocks.Row:
        (count, length), cygen = SETTINGS[data][3:], model(data, "cygen")
        sampler = dataclasses.replace(
            cygen.sampler, method="langevin_x", steps=length, start="noise"
        )
        draw = partial(cygen.sample, seed=0, sampler=sampler)
        return clocks.calls(f"chains of {length}", [count], lambda count: partial(draw, count))

    for data in SETTINGS:
        yield f"{data}/cygen", partial(step, data, "cygen")
        yield f"{data}/vae", partial(step, data, "vae")
        yield f"{data}/langevin_x", partial(chains, data)
