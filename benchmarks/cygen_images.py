"""CyGen and its baselines on one set of images, on equal terms. Prints one JSON line a model.

    python benchmarks/cygen_images.py --data mnist --minutes 60 --out runs/mnist
    python benchmarks/cygen_images.py --data svhn --steps 912 --out runs/svhn

All get the same networks, seed, budget and kind of starting mixture, and the DAE the same
pretraining as CyGen. One small classifier, trained apart, gives the features and names the digits.
"""

import argparse
import itertools
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifier

from cyclekeras.backend import as_pipeline
from cyclekeras.cygen.preset import MODELS, LatentPreset
from cyclekeras.cygen.scores.evaluation import diagnose, score_codes, score_samples
from cyclekeras.cygen.scores.frechet import classifier_features, fid
from cyclekeras.datasets.splits import load_split, shuffled_batches
from cyclekeras.io.arrays import Array
from cyclekeras.io.images import write_image_grid
from cyclekeras.samplers import Sampler
from cyclekeras.training import Pace


def trained(kind: str, train: Array, flags: argparse.Namespace) -> Any:
    preset = LatentPreset.for_data(kind, train.values)
    model, steps = preset.build(kind, train), None if flags.minutes else flags.steps
    model.fits_mixture_itself = False
    picks = itertools.islice(shuffled_batches(len(train), preset.batch, 0), steps)
    pace = Pace(flags.minutes and 60 * flags.minutes)
    batches = as_pipeline((train.values[rows],) for rows in picks)
    model.fit(batches, steps_per_epoch=steps, callbacks=[pace], shuffle=False, verbose=0)
    model.fit_mixture(train.values)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="svhn")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--steps", type=int, default=900)
    parser.add_argument("--minutes", type=float, help="For each model, in place of --steps.")
    parser.add_argument("--chains", type=int, default=500)
    parser.add_argument("--images", type=int, help="How many of the test set. By default all.")
    parser.add_argument("--out", type=Path, required=True)
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)

    train, test = load_split(flags.data, "test")
    test = test.take(slice(flags.images))
    features = classifier_features(train.values, train.labels)
    real = train.take(np.random.default_rng(0).permutation(len(train))[: len(test)])
    reader = RidgeClassifier().fit(features.network.predict(real.values, verbose=0), real.labels)
    print(json.dumps({"model": "training images", "fid": fid(real.values, test.values, features)}))
    for kind in flags.models:
        began = time.process_time()
        model = trained(kind, train, flags)
        result = {"steps": model.steps_taken, "cpu_seconds": round(time.process_time() - began)}
        scores, samples = score_samples(model, test)
        result |= scores | score_codes(model, train, test) | diagnose(model, test)
        result["fid"] = fid(samples, test.values, features)
        write_image_grid(flags.out / f"{kind}.png", samples[:100])
        for steps in 20, 1000:
            ends = model.sample(flags.chains, 0, sampler=Sampler("gibbs", steps, start="noise"))
            found = reader.predict(features.network.predict(ends, verbose=0))
            result[f"shares_after_{steps}"] = [np.mean(found == name) for name in reader.classes_]
            write_image_grid(flags.out / f"{kind}-after-{steps}.png", ends[:100])
        print(json.dumps({"model": kind, **result}), flush=True)


if __name__ == "__main__":
    main()
