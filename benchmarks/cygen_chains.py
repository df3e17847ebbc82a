"""Whether chains find two-dimensional data and keep to it. A JSON line for each shape and variant.

python benchmarks/cygen_chains.py --out runs/chains
python benchmarks/cygen_chains.py --out runs/ablation --data pinwheel --variants all
python benchmarks/cygen_chains.py --out runs/paper --data pinwheel --variants all \\
    --preset paper --steps 30000
"""

import argparse
import dataclasses
import itertools
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_circles

from cyclekeras.backend import as_pipeline
from cyclekeras.cygen.commands import TABLE_STEPS
from cyclekeras.cygen.preset import MODELS, LatentPreset
from cyclekeras.cygen.scores.chain_check import check_chain
from cyclekeras.cygen.scores.evaluation import diagnose, score_samples
from cyclekeras.datasets.splits import MOST_HELD_OUT, TOY_ROWS, shuffled_batches
from cyclekeras.datasets.toys import TOYS
from cyclekeras.io.arrays import Array
from cyclekeras.report.pictures import save_scatter
from cyclekeras.samplers import Sampler


def rings(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    return make_circles(count, noise=0.04, factor=0.5, random_state=seed)


def unequal(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Three separate modes of unlike widths, with 70%, 25% and 5% of the points."""
    random = np.random.default_rng(seed)
    modes = random.choice(3, count, p=[0.7, 0.25, 0.05])
    centres, widths = (
        np.array([[0, 0], [8, 1], [3, 7]]),
        np.array([[1, 0.5], [0.3, 0.8], [0.4, 0.4]]),
    )
    return random.normal(centres[modes], widths[modes]), modes


SHAPES = TOYS | {"rings": rings, "unequal": unequal}
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {kind: (kind, {}) for kind in MODELS} | {
    "no-compatibility": ("cygen", {"compatibility_weight": 0.0}),
    "one-component": ("cygen", {"decoder_components": 1}),
}


def measure(shape: str, variant: str, flags: argparse.Namespace) -> tuple[Any, np.ndarray]:
    x = SHAPES[shape](TOY_ROWS, 3 * flags.seed)[0].astype("float32")
    fresh, modes = SHAPES[shape](MOST_HELD_OUT, 3 * flags.seed + 2)
    held_out, (kind, changes) = Array(fresh, None, modes), VARIANTS[variant]
    preset = dataclasses.replace(LatentPreset.for_data(kind, x, flags.preset), **changes)
    model, began = preset.build(kind, x, flags.seed), time.process_time()
    model.fits_mixture_itself = False
    picks = itertools.islice(shuffled_batches(len(x), preset.batch, flags.seed), flags.steps)
    model.fit(
        as_pipeline((x[rows],) for rows in picks),
        steps_per_epoch=flags.steps,
        shuffle=False,
        verbose=0,
    )
    model.fit_mixture(x)
    result: dict[str, Any] = {"cpu_seconds": round(time.process_time() - began)}
    result["samples"], samples = score_samples(model, held_out)
    result["relative_gap"] = diagnose(model, held_out)["compatibility"]["relative_gap"]
    result["log_density"] = float(model.log_density(fresh).mean())
    for method in flags.samplers:
        sampler = Sampler(method, step_size=preset.step_size)
        result[method] = check_chain(model, held_out.take(slice(flags.chains)), 1000, 0, sampler)
    return result, samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--data", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--variants", nargs="+", choices=[*VARIANTS, "all"], default=["cygen"])
    parser.add_argument("--samplers", nargs="*", default=["gibbs", "langevin_x", "langevin_z"])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--steps", type=int, default=TABLE_STEPS)
    parser.add_argument("--chains", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    panels = {}
    variants = VARIANTS if "all" in flags.variants else flags.variants
    for shape, variant in itertools.product(flags.data, variants):
        result, panels[f"{shape}, {variant}"] = measure(shape, variant, flags)
        print(json.dumps({"data": shape, "variant": variant, **result}), flush=True)
    save_scatter(flags.out / "samples.png", panels)


if __name__ == "__main__":
    main()
