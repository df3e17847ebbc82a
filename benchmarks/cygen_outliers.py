"""How well `log_density` tells digits that it has never seen, beside two detectors of scikit-learn.

    python benchmarks/cygen_outliers.py --epochs 8

Each learns from MNIST's even training digits and ranks test images. Prints a JSON line for each,
with the AUC of the even digits against all odd ones, and against each.
"""

import argparse
import json
import time
from collections.abc import Callable

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from cyclekeras.cygen.preset import LatentPreset
from cyclekeras.datasets.splits import load_split

type Scorer = Callable[[np.ndarray], np.ndarray]


def cygen(x: np.ndarray, epochs: int) -> Scorer:
    preset = LatentPreset.for_data("cygen", x)
    model = preset.build("cygen", x)
    model.fit(x, batch_size=preset.batch, epochs=epochs, verbose=0)
    return model.log_density


def on_pixels(detector: object, x: np.ndarray) -> Scorer:
    detector.fit(x.reshape(len(x), -1))
    return lambda rows: detector.score_samples(rows.reshape(len(rows), -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--images", type=int, default=3000, help="How many of the test set.")
    flags = parser.parse_args()
    train, test = load_split("mnist", "test")
    x, test = train.values[train.labels % 2 == 0], test.take(slice(flags.images))
    mixture = make_pipeline(PCA(50, random_state=0), GaussianMixture(20, random_state=0))
    detectors = {
        "isolation forest": lambda: on_pixels(IsolationForest(random_state=0), x),
        "Gaussian mixture": lambda: on_pixels(mixture, x),
        "CyGen": lambda: cygen(x, flags.epochs),
    }
    known = test.labels % 2 == 0
    against = {"all": ~known} | {str(digit): test.labels == digit for digit in range(1, 10, 2)}
    for name, fit in detectors.items():
        began = time.process_time()
        scores = fit()(test.values)
        auc = {
            key: roc_auc_score(known[known | odd], scores[known | odd])
            for key, odd in against.items()
        }
        seconds = round(time.process_time() - began)
        print(json.dumps({"detector": name, "auc": auc, "cpu_seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
