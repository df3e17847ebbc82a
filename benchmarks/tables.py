"""Train on a table with the default settings, time it, and have another program score the samples.

python benchmarks/tables.py --train census-train.csv --held_out census-held.csv \
    --scorer 'python score_table.py --target income'

The scorer gets the training rows, the held-out rows and the samples as three CSV files, and prints
JSON. Times are the process's CPU seconds, so set OMP_NUM_THREADS=1 and TF_NUM_INTRAOP_THREADS=1.
"""

import json
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import IterativeImputer

import cyclekeras as ck

_TRAIN = flags.DEFINE_string("train", None, "The table to learn.", required=True)
_HELD_OUT = flags.DEFINE_string("held_out", None, "As many other rows.", required=True)
_SCORER = flags.DEFINE_string("scorer", None, "The command that scores the samples.")
_ROWS = flags.DEFINE_integer("rows", None, "Train on only so many random rows.")
_DRAWS = flags.DEFINE_integer("draws", 1, "Repeat with so many seeds, and random rows for each.")
_GIBBS = flags.DEFINE_list("gibbs", [], "Also sample with so many rounds of the Gibbs cycle.")
_IMPUTE = flags.DEFINE_bool("impute", False, "Fill a fifth of the training cells instead.")


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments), round(time.process_time() - start, 2)


def trained(table: pd.DataFrame, seed: int) -> ck.tables.TableCyGen:
    model = ck.tables.TablePreset().build(table, seed)
    model.fit(table, verbose=0)
    return model


def scores(table: pd.DataFrame, samples: pd.DataFrame) -> dict[str, float]:
    if not _SCORER.value:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(real := Path(folder, "train.csv"), index=False)
        samples.to_csv(drawn := Path(folder, "samples.csv"), index=False)
        command = [*shlex.split(_SCORER.value), real, _HELD_OUT.value, drawn]
        return json.loads(subprocess.check_output(command))


def sampling(table: pd.DataFrame, seed: int) -> None:
    model, seconds = timed(trained, table, seed)
    cycles = [ck.tables.TableSampler("gibbs", int(steps)) for steps in _GIBBS.value]
    for sampler in [ck.tables.TableSampler(), *cycles]:
        model.sampler = sampler
        (samples, first), (_, again) = (timed(model.sample, len(table), seed) for _ in range(2))
        times = {"training": seconds, "first_sampling": first, "sampling": again}
        run = {"seed": seed, "steps": model.steps_taken, **vars(model.sampler)}
        print(json.dumps(run | times | scores(table, samples)), flush=True)


def boosted_trees(holed: pd.DataFrame) -> pd.DataFrame:
    """`IterativeImputer` with its defaults, on categories that are coded as numbers."""
    coded, labels = holed.copy(), {}
    for name in holed.select_dtypes(exclude="number"):
        codes, labels[name] = pd.factorize(holed[name], sort=True)
        coded[name] = np.where(codes < 0, np.nan, codes)
    imputer = IterativeImputer(HistGradientBoostingRegressor(random_state=0), random_state=0)
    filled = pd.DataFrame(imputer.fit_transform(coded), holed.index, holed.columns)
    for name, names in labels.items():
        filled[name] = names[filled[name].round().clip(0, len(names) - 1).astype(int)]
    return filled


def imputing(table: pd.DataFrame, seed: int) -> None:
    """Both sides learn from the table with the holes, and from nothing else."""
    holes = np.random.default_rng(seed).random(table.shape) < 0.2
    numbers = table.select_dtypes("number").columns
    ways = {"ours": lambda x: trained(x, seed).impute(x), "IterativeImputer": boosted_trees}
    for way, fill in ways.items():
        filled, seconds = timed(fill, table.mask(holes))
        errors = ((filled[numbers] - table[numbers]) / table[numbers].std()).where(
            pd.DataFrame(holes, table.index, table.columns)[numbers]
        )
        right = (filled == table).astype(float).where(holes).drop(columns=numbers)
        found = {
            "accuracy": right.mean().mean(),
            "rmse": np.sqrt((errors**2).mean()).mean(),
            "mae": errors.abs().mean().mean(),
        }
        print(json.dumps({"way": way, "seconds": seconds, **found}), flush=True)


def main(_: list[str]) -> None:
    table = pd.read_csv(_TRAIN.value)
    for seed in range(_DRAWS.value):
        rows = table.sample(_ROWS.value, random_state=seed) if _ROWS.value else table
        (imputing if _IMPUTE.value else sampling)(rows, seed)


if __name__ == "__main__":
    app.run(main)
