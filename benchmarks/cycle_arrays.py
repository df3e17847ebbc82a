"""CycleCVAE through its command, on unpaired arrays whose true mapping is known.

python benchmarks/cycle_arrays.py colour --seeds 0       # coloured against grey MNIST
python benchmarks/cycle_arrays.py shells --pairs 10      # generated lengths against weights
python benchmarks/cycle_arrays.py cells                  # real measurements against an area
python benchmarks/cycle_arrays.py patterns               # marked patterns against labels

Prints a JSON line for each seed.
"""

import argparse
import colorsys
import contextlib
import io
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier

from cyclekeras.cli.main import main as cyclekeras
from cyclekeras.datasets.splits import load_split


class Task(NamedTuple):
    """Two unpaired sides, the true y of each x, and what scores a trained model."""

    x: np.ndarray
    y: np.ndarray
    answers: np.ndarray
    score: Callable[[Any], dict[str, Any]]


def colour(random: np.random.Generator, options: argparse.Namespace) -> Task:
    """Each digit has a hue of its own. The sides share no image, and the judge sees brightness."""
    train, held_out = load_split("mnist", options.split)
    held_out = held_out.take(random.permutation(len(held_out))[:2000])

    def paint(grey: np.ndarray) -> np.ndarray:
        inks, grounds = (
            np.float32([colorsys.hsv_to_rgb(hue, 1, value) for hue in random.random(len(grey))])
            for value in (1, options.background)
        )
        return grey * inks[:, None, None] + (1 - grey) * grounds[:, None, None]

    first, second, judged = np.split(random.permutation(len(train))[:30_000], [5000, 10_000])
    judge = MLPClassifier(max_iter=8, random_state=0)
    judge.fit(train.values[judged].reshape(len(judged), -1), train.labels[judged])

    def kept(pictures: np.ndarray) -> float:
        bright = pictures.max(axis=-1).reshape(len(pictures), -1)
        ground = np.median(bright, axis=1, keepdims=True)
        return judge.score(np.maximum(bright - ground, 0) / (1 - ground), held_out.labels)

    def score(model: Any) -> dict[str, Any]:
        grey = held_out.values
        drawn, real = model.sample(grey, 2, seed=0), np.stack([paint(grey), paint(grey)], axis=1)
        found, inferred = {"judge": kept(grey)}, model.infer(real[:, 0])
        found |= {"to_grey": kept(inferred), "to_colour": kept(drawn[:, 0])}
        found["grey_error"] = float(np.abs(inferred - grey).mean())
        for name, pictures in {"drawn": drawn, "real": real}.items():
            ink = np.einsum("ndhwc,nhw->ndc", pictures, grey[..., 0] > 0.9)
            ink /= np.sum(grey > 0.9, axis=(1, 2, 3))[:, None, None]
            found[f"{name}_colour_change"] = float(np.abs(ink[:, 0] - ink[:, 1]).mean())
        return found

    return Task(paint(train.values[first]), train.values[second], train.values[first], score)


def cells(random: np.random.Generator, options: argparse.Namespace) -> Task:
    """Wisconsin's cell nuclei (Wolberg et al. 1995): six sizes against the area of the largest."""
    data = load_breast_cancer()
    rows, names = random.permutation(data.data), list(data.feature_names)
    sizes = ["mean radius", "mean perimeter", "mean area", "mean concave points"]
    x = rows[:, [*map(names.index, [*sizes, "worst radius", "worst perimeter"])]]
    return unpaired_halves(x, rows[:, [names.index("worst area")]])


def shells(random: np.random.Generator, options: argparse.Namespace) -> Task:
    """Lengths skew one way and weights the other, so the mirror image is the straighter mapping."""
    size = random.beta(5, 2.2, (4000, 1))
    lengths = size * [1, 0.8, 0.3] * random.lognormal(0, 0.04, (len(size), 3))
    return unpaired_halves(lengths, size**3 * random.lognormal(0, 0.1, size.shape))


def unpaired_halves(x: np.ndarray, y: np.ndarray) -> Task:
    half = len(x) // 2

    def score(model: Any) -> dict[str, Any]:
        return {"correlation": np.corrcoef(model.infer(x[half:]).T, y[half:].T)[0, 1]}

    return Task(x[:half], y[half:], y[:half], score)


def patterns(random: np.random.Generator, options: argparse.Namespace) -> Task:
    """Random patterns of 12 x 12 bits, each with a 3 x 3 mark in one of its cells."""
    count, places = options.patterns, options.places
    designs = random.random((count, 12, 12)) < 0.3
    marks = np.kron(np.eye(16)[random.permutation(16)[:places]].reshape(-1, 4, 4), np.ones((3, 3)))
    kinds, where = random.integers(count, size=600), random.integers(places, size=600)
    x = np.maximum(designs[kinds], marks[where]).astype("float32")

    def score(model: Any) -> dict[str, Any]:
        counts = np.zeros((count, count))
        np.add.at(counts, (model.infer(x), kinds), 1)
        return {"purity": counts.max(axis=1).sum() / len(x)}

    return Task(x, np.arange(600) % count, kinds, score)


def run(task: Task, seed: int, options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    np.save(folder / "x.npy", task.x)
    np.save(folder / "y.npy", task.y)
    words = [f"--{side}={folder / side}.npy" for side in "xy"]
    words += [f"--out={folder}/run", f"--seed={seed}", *(f"--set={s}" for s in options.set)]
    if options.steps:
        words.append(f"--steps={options.steps}")
    if options.pairs:
        np.savez(folder / "pairs.npz", x=task.x[: options.pairs], y=task.answers[: options.pairs])
        words.append(f"--pairs={folder}/pairs.npz")
    began = time.process_time()
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        cyclekeras(["train", "cycle-cvae", *words])
    seconds = round(time.process_time() - began)
    model = keras.saving.load_model(folder / "run" / "model.keras", compile=False)
    return {"seed": seed, **task.score(model), **model.mapping, "cpu_seconds": seconds}


def main() -> None:
    tasks = {task.__name__: task for task in (colour, shells, cells, patterns)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--pairs", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="For colour.")
    parser.add_argument("--background", type=float, default=0, help="Its brightness, for colour.")
    parser.add_argument("--patterns", type=int, default=5)
    parser.add_argument("--places", type=int, default=4)
    options = parser.parse_args()
    for seed in options.seeds:
        task = tasks[options.task](np.random.default_rng(seed), options)
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(run(task, seed, options, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
