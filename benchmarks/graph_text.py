"""Times a step of both cycles and beam-5 decoding on WebNLG, beside a peer if one is given.

    python benchmarks/graph_text.py [--dtype mixed_bfloat16] --peer 'COMMAND'

The peer's command must end by printing a JSON line with `step_seconds` and `beam_seconds`. It runs
right after ours, so that both see the same machine.
"""

import dataclasses
import itertools
import json
import resource
import shlex
import subprocess
import time

from absl import app, flags

import cyclekeras as ck
from cyclekeras.backend import as_pipeline
from cyclekeras.data.webnlg import load_webnlg, unpair
from cyclekeras.models.graph_text_preset import PAPER, GraphTextPreset

PAPER_SIZES = flags.DEFINE_bool("paper", True, "The paper's sizes, or else the default preset's.")
DTYPE = flags.DEFINE_string("dtype", "float32", "A Keras dtype policy.")
XLA = flags.DEFINE_bool("xla", False, "Compile the step with XLA. JAX always does.")
WARM_UP = flags.DEFINE_integer("warm_up", 100, "Steps before timing; early texts run too long.")
STEPS = flags.DEFINE_integer("steps", 100, "Steps to time.")
PEER = flags.DEFINE_string("peer", None, "A command that times the peer.")


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(preset, vocabulary, texts, graphs, dev):
    model = preset.for_vocabulary(vocabulary)
    if XLA.value:
        model.compile(model.optimizer, jit_compile=True)
    batches = model.batches(texts, graphs, preset.batch_size)

    def train(steps):
        pipeline = as_pipeline(itertools.islice(batches, steps), varying=True)
        pace = ck.training.Pace(seconds=1e6)  # Holds the schedules where they stand.
        model.fit(pipeline, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[pace])

    model.progress.assign(0.1)
    first = seconds(lambda: train(1))
    train(WARM_UP.value)
    return {
        "first_step_seconds": first,
        "step_seconds": seconds(lambda: train(STEPS.value)) / STEPS.value,
        "beam_seconds": seconds(lambda: model.verbalize(dev)),
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main(_):
    texts, graphs = unpair(load_webnlg("train"))
    vocabulary = ck.data.piles.learn_vocabulary(texts, graphs)
    # The peer's dev file has 1,642 rows, a graph for each text.
    rows = [entry.graph for entry in load_webnlg("dev") for _ in entry.texts]
    dev = [rows[i * len(rows) // 1642] for i in range(1642)]
    preset = PAPER if PAPER_SIZES.value else GraphTextPreset()
    sized = dataclasses.replace(preset, dtype=DTYPE.value)
    figures = measure(sized, vocabulary, texts, graphs, dev)
    if PEER.value:
        output = subprocess.check_output(shlex.split(PEER.value), text=True)
        peer = json.loads(output.splitlines()[-1])
        for job in ("step", "beam"):
            figures[f"peer_{job}_seconds"] = peer[f"{job}_seconds"]
            figures[f"{job}_ratio"] = peer[f"{job}_seconds"] / figures[f"{job}_seconds"]
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}))


if __name__ == "__main__":
    app.run(main)
