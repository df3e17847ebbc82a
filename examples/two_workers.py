"""Train one model in two processes, on one machine or on two.

    python examples/two_workers.py --index 0 --out model.keras &
    python examples/two_workers.py --index 1 --out model.keras

Each prints the sum of its weights. They agree, and the first worker saves the model.
"""

import json
import os

import keras
import tensorflow as tf
from absl import app, flags

import cyclekeras as ck

WORKERS = flags.DEFINE_list("workers", "localhost:20000,localhost:20001", "Their addresses.")
INDEX = flags.DEFINE_integer("index", None, "Which of them this is.", required=True)
OUT = flags.DEFINE_string("out", None, "The .keras file to write.", required=True)
EPOCHS = flags.DEFINE_integer("epochs", 20, "Passes over the points.")


def main(_: list[str]) -> None:
    task = {"type": "worker", "index": INDEX.value}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": WORKERS.value}, "task": task})
    # Before any other use of TensorFlow.
    strategy = tf.distribute.MultiWorkerMirroredStrategy()

    with strategy.scope():
        model = ck.models.VAE(
            encoder=ck.layers.Gaussian(keras.layers.Dense(64, "silu"), units=2),
            decoder=ck.layers.Gaussian(keras.layers.Dense(64, "silu"), units=2, scale=0.1),
            components=10,
        )
        model.build((None, 2))
        model.compile(keras.optimizers.Adam(3e-3))
    # Each worker takes its half of every batch.
    model.fit(ck.data.pinwheel(5000)[0], batch_size=250, epochs=EPOCHS.value, verbose=0)

    total = sum(float(weight.numpy().sum()) for weight in model.trainable_weights)
    print(json.dumps({"worker": INDEX.value, "sum_of_weights": total}))
    if model.workers.is_chief:
        model.save(OUT.value)


if __name__ == "__main__":
    app.run(main)
