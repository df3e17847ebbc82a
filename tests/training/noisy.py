"""A tiny model in which every part of the training state shows in the weights."""

import keras
import numpy as np

import cyclekeras as ck
from cyclekeras.backend.noise import normal_like
from cyclekeras.training import Schedule

X = np.random.default_rng(0).normal(size=(22, 3)).astype("float32")


@keras.saving.register_keras_serializable("tests")
class Noisy(ck.training.Model):
    term_names = ("error",)

    def __init__(self, noise=0.3, **kwargs):
        super().__init__(**{"rates": {"dense": Schedule([(0, 1), (1, 0.1)])}} | kwargs)
        self.noise = noise
        self.dropout = keras.layers.Dropout(noise)
        self.dense = keras.layers.Dense(3)

    @property
    def parts(self):
        return {"dense": self.dense}

    def build(self, shape):
        self.dense.build(shape)

    def call(self, x):
        return self.dense(x)

    def loss_terms(self, x, seed, training):
        blurred = self.dropout(x, training=training) + self.noise * normal_like(x, seed)
        return {"error": (self.dense(blurred) - x) ** 2}


def noisy(**options):
    keras.utils.set_random_seed(0)
    model = Noisy(seed=0)
    model.compile(keras.optimizers.Adam(0.05), **options)
    return model


def endless():
    random = np.random.default_rng(1)
    while True:
        yield (random.permutation(X)[:4],)


def flat_weights(model):
    """All but a memory of facts, which each replica keeps for itself."""
    return np.concatenate([np.ravel(weight) for weight in model.exported_variables])
