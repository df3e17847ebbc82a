"""CyGen, DAE and VAE on one set of images, on equal terms. Prints one JSON line a model.

    python benchmarks/cygen_images.py --data svhn --steps 1200 --out runs/svhn

All get the same networks, seed, number of steps and starting mixture, and the DAE the same
pretraining as CyGen. Their samples are scored with the features of one small classifier.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from cyclekeras.cygen.scores.evaluation import score_codes, score_samples
from cyclekeras.cygen.scores.frechet import classifier_features, fid
from cyclekeras.datasets.splits import load_split
from cyclekeras.io.images import write_image_grid
from cyclekeras.models import LatentPreset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="svhn")
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--out", type=Path, required=True)
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)

    train, test = load_split(flags.data, "test")
    features = classifier_features(train.values, train.labels)
    real = train.values[np.random.default_rng(0).permutation(len(train))[: len(test)]]
    print(json.dumps({"model": "training images", "fid": fid(real, test.values, features)}))
    for kind in ("cygen", "dae", "vae"):
        preset = LatentPreset.for_data(kind, train.values)
        model = preset.build(kind, train)
        epochs = max(1, round(flags.steps * preset.batch / len(train)))
        model.fit(train.values, batch_size=preset.batch, epochs=epochs, verbose=0)
        scores, samples = score_samples(model, test)
        result = {"model": kind, "steps": int(model.optimizer.iterations), **scores}
        result |= {**score_codes(model, train, test), "fid": fid(samples, test.values, features)}
        print(json.dumps(result), flush=True)
        write_image_grid(flags.out / f"{kind}.png", samples[:100])


if __name__ == "__main__":
    main()
