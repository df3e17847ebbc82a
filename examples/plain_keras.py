"""Our conditionals and the compatibility loss inside a plain Keras model, with a stock `fit`.

    python examples/plain_keras.py

An autoencoder's q(z|x) shrinks towards a point. Prints its width without and with the loss.
"""

import json

import keras
from absl import app, flags
from keras import ops

import cyclekeras as ck

EPOCHS = flags.DEFINE_integer("epochs", 10, "Passes over the points.")
WEIGHT = flags.DEFINE_float("weight", 0.01, "The weight of the compatibility loss.")


class Autoencoder(keras.Model):
    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight
        self.encoder = ck.layers.Gaussian(keras.layers.Dense(32, "tanh"), units=2)
        self.decoder = ck.layers.Gaussian(keras.layers.Dense(32, "tanh"), units=2, scale=0.5)
        self.seeds = keras.random.SeedGenerator(0)

    def build(self, shape: tuple[int, ...]) -> None:
        self.encoder.build(shape)
        self.decoder.build((None, *self.encoder.event_shape))

    def call(self, x: ck.backend.Tensor, training: bool = False) -> ck.backend.Tensor:
        if training and self.weight:
            seed = ck.backend.as_seed(self.seeds)
            gaps = ck.objectives.compatibility_loss(self.decoder, self.encoder, x, seed)
            self.add_loss(self.weight * ops.mean(gaps))
        return self.decoder.mean(self.encoder.sample(x))


def main(_: list[str]) -> None:
    x = ck.data.pinwheel(10_000)[0]
    for weight in (0.0, WEIGHT.value):
        keras.utils.set_random_seed(0)
        model = Autoencoder(weight)
        model.compile(keras.optimizers.Adam(0.01), loss="mse")
        model.fit(x, x, batch_size=100, epochs=EPOCHS.value, verbose=0)
        print(json.dumps({"weight": weight, "width": float(ops.mean(model.encoder(x).stddev()))}))


if __name__ == "__main__":
    app.run(main)
