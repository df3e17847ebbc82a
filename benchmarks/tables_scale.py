"""How the cost of `train cygen` grows with a table's rows and with its columns.

python benchmarks/tables_scale.py --cases 250000x10,1000000x10 --steps 500
python benchmarks/tables_scale.py --cases 5000x20,5000x200

Each case is a made-up table of numbers and categories in Parquet shards. It prints the peak memory
and the CPU seconds of the whole command.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

_CASES = flags.DEFINE_list("cases", ["5000x20", "5000x200"], "Sizes, as ROWSxCOLUMNS.")
_STEPS = flags.DEFINE_integer("steps", None, "Train for so many steps, in place of the default.")
_SHARD_ROWS = 50_000


def shard(rows: int, columns: int, seed: int) -> pd.DataFrame:
    """Each column is a noisy mix of four hidden factors. Every other one becomes categories."""
    random, mixes = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(4, columns))
    values = random.normal(size=(rows, 4)) @ mixes + random.normal(size=(rows, columns))
    kinds = np.array([f"kind {index}" for index in range(8)])
    return pd.DataFrame(
        {
            f"c{place}": kinds[np.clip(x + 4, 0, 7).astype(int)] if place % 2 else x.round(2)
            for place, x in enumerate(values.T)
        }
    )


def measure(case: str, folder: Path) -> dict[str, object]:
    rows, columns = map(int, case.split("x"))
    for start in range(0, rows, _SHARD_ROWS):
        part = shard(min(_SHARD_ROWS, rows - start), columns, start + 1)
        part.to_parquet(folder / f"{start}.parquet")
    command = [sys.executable, "-m", "cyclekeras", "train", "cygen", f"--data={folder}/*.parquet"]
    command += [f"--out={folder}/run", *([f"--steps={_STEPS.value}"] if _STEPS.value else [])]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    metrics = json.loads((folder / "run" / "metrics.json").read_text())
    return {
        "case": case,
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss / 2**20, 2),
        **{name: metrics[name] for name in ("steps", "pair_error")},
    }


def main(_: list[str]) -> None:
    for case in _CASES.value:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(case, Path(folder))), flush=True)


if __name__ == "__main__":
    app.run(main)
