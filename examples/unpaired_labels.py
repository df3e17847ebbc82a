"""CycleCVAE with your own networks on `tf.data`: label points, given an unrelated list of labels.

    python examples/unpaired_labels.py

Prints the label that each of two centres gets, and the mean and spread of that label's samples.
"""

import json

import keras
import numpy as np
import tensorflow as tf
from absl import app, flags

import cyclekeras as ck

EPOCHS = flags.DEFINE_integer("epochs", 15, "Passes over the points.")

CENTRES = np.array([[-2.0, 0.0], [2.0, 0.0]], "float32")
SPREAD = [0.2, 0.8]


def network() -> keras.Model:
    return keras.Sequential([keras.layers.Dense(32, "tanh")])


def pipeline(rows: np.ndarray) -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices(rows).shuffle(len(rows)).batch(32)


def main(_: list[str]) -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    points = rng.normal(CENTRES[rng.integers(2, size=20_480)], SPREAD).astype("float32")
    unrelated_labels = rng.permutation(320) % 2

    model = ck.models.CycleCVAE(
        y_given_x=ck.layers.Categorical(network(), units=2),
        # A learned scale is as wide as each group at first, so the classifier sees all of it.
        decoder=ck.layers.Gaussian(network(), units=2, scale=1.0, learn_scale=True),
        encoder=ck.layers.Gaussian(network(), units=1),
    )
    model.compile(keras.optimizers.Adam(0.003), steps_per_execution=16)
    model.fit(pipeline(points), pipeline(unrelated_labels), epochs=EPOCHS.value, verbose=0)

    labels = model.infer(CENTRES)
    for label, drawn in zip(labels, model.sample(labels, count=500, seed=0), strict=True):
        moments = {"mean": drawn.mean(axis=0).tolist(), "spread": drawn.std(axis=0).tolist()}
        print(json.dumps({"label": int(label), **moments}))


if __name__ == "__main__":
    app.run(main)
