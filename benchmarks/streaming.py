"""Peak memory of `cyclekeras train` on sharded files, at one and at ten times the data.

Shards keep their size, and their number grows. Each figure is the peak resident memory of a fresh
process, from reading to scoring.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from absl import app, flags

from cyclekeras.graph_text.datasets.webnlg import load_webnlg, unpair

_MODELS = flags.DEFINE_list(
    "models", ["continuous-cygen", "cycle-cvae", "graph-text"], "What to train."
)
_ROWS = flags.DEFINE_integer("rows", 1_000_000, "Table rows at the smaller size.")
_FORMAT = flags.DEFINE_enum("format", "csv", ["csv", "npy"], "Of the table's shards.")
_STEPS = flags.DEFINE_integer("steps", 30, "Training steps.")
_SHARDS = 10
_COLUMNS = 4


def write_table(folder: Path, times: int, model: str) -> list[str]:
    for shard in range(times * _SHARDS):
        random, path = np.random.default_rng(shard), folder / f"x{shard:03}.{_FORMAT.value}"
        labels = random.integers(3, size=_ROWS.value // _SHARDS)
        rows = random.normal(3.0 * labels[:, None], size=(len(labels), _COLUMNS))
        np.save(folder / f"y{shard:03}.npy", random.permutation(labels))
        if _FORMAT.value == "npy":
            np.save(path, rows)
        else:
            np.savetxt(path, rows, "%.4f", ",", header="a,b,c,d", comments="")
    return [f"--x={folder}/x*", f"--y={folder}/y*"] if "cycle" in model else [f"--data={folder}/x*"]


def write_corpus(folder: Path, times: int, model: str) -> list[str]:
    """Copies of WebNLG's training set, so the vocabulary hardly grows."""
    texts, graphs = unpair(load_webnlg("train"))
    sides = {"texts": [t._asdict() for t in texts], "graphs": [{"triples": g} for g in graphs]}
    for side, records in sides.items():
        for shard in range(times * _SHARDS):
            lines = map(json.dumps, records[shard % _SHARDS :: _SHARDS])
            (folder / f"{side}{shard:03}.jsonl").write_text("\n".join(lines))
    return [f"--{side}={folder}/{side}*" for side in sides]


def main(_: list[str]) -> None:
    for model in _MODELS.value:
        for times in 1, 10:
            with tempfile.TemporaryDirectory() as folder:
                write = write_corpus if model == "graph-text" else write_table
                words = ["train", model, *write(Path(folder), times, model), f"--out={folder}/run"]
                command = [sys.executable, "-m", "cyclekeras", *words, f"--steps={_STEPS.value}"]
                began = time.monotonic()
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                if status:
                    sys.exit(f"{model} failed")
            figures = {
                "peak_mib": round(usage.ru_maxrss / 1024),
                "seconds": round(time.monotonic() - began),
                "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
            }
            print(json.dumps({"model": model, "times": times, **figures}), flush=True)


if __name__ == "__main__":
    app.run(main)
