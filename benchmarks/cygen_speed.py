"""Times CyGen at the paper's sizes, on random inputs. Prints one JSON line a case.

    python benchmarks/cygen_speed.py [--cases plane/cygen,mnist/vae] [--peer 'COMMAND']

A peer's command is run straight after each case with the case's name as its last argument, and
must print its own seconds as its last line.
"""

import argparse
import dataclasses
import itertools
import json
import shlex
import subprocess
import time

import keras
import numpy as np

from cyclekeras.backend import as_pipeline
from cyclekeras.data.arrays import Array
from cyclekeras.models import LatentPreset

SHAPES = {"plane": (2,), "mnist": (28, 28, 1)}
TIMED_STEPS = {"plane": 40, "mnist": 5}
CHAINS_AND_STEPS = {"plane": (2000, 100), "mnist": (100, 10)}
CASES = [f"{data}/{job}" for data in SHAPES for job in ("cygen", "vae", "langevin_x")]


def seconds(case: str, precision: str) -> float:
    """The median time of a training step, or of a whole run of chains, after compilation."""
    data, job = case.split("/")
    kind = "vae" if job == "vae" else "cygen"
    x = np.random.default_rng(0).random((1000, *SHAPES[data]), dtype="float32")
    preset = LatentPreset.for_data(kind, x, "paper")
    preset = dataclasses.replace(preset, pretraining=0.0, precision=precision)
    model = preset.build(kind, Array(x))
    ends = []
    if job == "langevin_x":
        chains, steps = CHAINS_AND_STEPS[data]
        sampler = dataclasses.replace(model.sampler, method=job, steps=steps, start="noise")
        for _ in range(3):
            model.sample(chains, seed=0, sampler=sampler)
            ends.append(time.perf_counter())
    else:
        model.fits_mixture_itself = False
        clock = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
        )
        batches = as_pipeline(itertools.repeat((x[: preset.batch],)))
        steps = TIMED_STEPS[data] + 1
        model.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[clock])
    return float(np.median(np.diff(ends)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("--precision", default="float32", choices=["float32", "mixed_bfloat16"])
    parser.add_argument("--peer")
    flags = parser.parse_args()
    for case in flags.cases.split(","):
        result = {"case": case, "seconds": seconds(case, flags.precision)}
        if flags.peer:
            printed = subprocess.check_output([*shlex.split(flags.peer), case], text=True)
            result["peer_seconds"] = float(printed.splitlines()[-1])
            result["times_as_fast"] = result["peer_seconds"] / result["seconds"]
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
