"""How often the affine CycleCVAE recovers x = Ay + Bu + c from a random start, without pairs.

python benchmarks/affine.py --starts 20
"""

import argparse
import json

import keras
import numpy as np

from cyclekeras.cycle_cvae.affine.data import AffineData
from cyclekeras.cycle_cvae.affine.model import AffineCycleCVAE
from cyclekeras.cycle_cvae.model import CycleBase
from cyclekeras.layers import Gaussian
from cyclekeras.theory import active_dimensions

X_SIZE, Y_SIZE, U_SIZE, LATENT_SIZE = 6, 2, 2, 4
X_ROWS, Y_ROWS, BATCH_SIZE, EPOCHS = 51_200, 40_000, 256, 30


def train(model: CycleBase, x: np.ndarray, y: np.ndarray, learning_rate: float) -> None:
    optimizer = keras.optimizers.Adam(learning_rate, beta_2=0.99)
    model.compile(optimizer, jit_compile=True, steps_per_execution=20)
    model.fit(x, y, BATCH_SIZE, EPOCHS, verbose=0)


def relative_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth - truth.mean(axis=0)))


def cycle_cvae(truth: AffineData, x: np.ndarray, y: np.ndarray, seed: int, tries: int) -> dict:
    model = AffineCycleCVAE(X_SIZE, Y_SIZE, LATENT_SIZE, tries=tries, seed=seed)
    train(model, x, y, learning_rate=0.03)
    new_x, new_y = truth.pairs(5000, seed + 1)
    maps, inferred = model.maps, model.infer(new_x)
    errors = truth.errors(maps.w_x, maps.v_x, maps.b_x)
    errors["y"] = relative_error(inferred, new_y)
    errors["x_round_trip"] = relative_error(model.decode(inferred, model.encode(new_x)), new_x)
    active = active_dimensions(model.posterior, new_x).count
    return {
        "success": max(errors.values()) <= 0.05 and active == U_SIZE,
        **errors,
        "active_dimensions": active,
        "marginal": model.evaluate(x, y, 1024, verbose=0, return_dict=True)["marginal"],
    }


def plain_cycle(truth: AffineData, x: np.ndarray, y: np.ndarray, weight: float) -> dict:
    parts = Gaussian(units=Y_SIZE, scale=1.0), Gaussian(units=X_SIZE, scale=1.0)
    model = CycleBase(*parts, marginal_weight=weight)
    decay = keras.optimizers.schedules.CosineDecay(0.03, EPOCHS * X_ROWS // BATCH_SIZE)
    train(model, x, y, decay)
    new_x = truth.pairs(5000, 0)[0]
    w_x, b_x = model.decoder.head.get_weights()
    errors = truth.errors(w_x.T, np.zeros_like(truth.b), b_x)
    return {**errors, "x_round_trip": relative_error(model.sample(model.infer(new_x))[:, 0], new_x)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=20)
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--plain", type=float, help="Train CycleBase, with this marginal weight.")
    parser.add_argument("--tries", type=int, default=12, help="0 is one descent from one start.")
    options = parser.parse_args()
    for seed in range(options.first_seed, options.first_seed + options.starts):
        keras.utils.set_random_seed(seed)
        truth = AffineData.random(X_SIZE, Y_SIZE, U_SIZE, seed)
        x, y = truth.unpaired(X_ROWS, Y_ROWS, seed)
        if options.plain is None:
            result = cycle_cvae(truth, x, y, seed, options.tries)
        else:
            result = plain_cycle(truth, x, y, options.plain)
        print(json.dumps({"seed": seed, **result}), flush=True)


if __name__ == "__main__":
    main()
