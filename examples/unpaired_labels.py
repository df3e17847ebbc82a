"""Label points that came without labels, given only an unrelated list of labels."""

import keras
import numpy as np

from cyclekeras.layers import Categorical, Gaussian
from cyclekeras.models import CycleCVAE

keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
centres = np.array([[-2.0, 0.0], [2.0, 0.0]])
x = centres[rng.integers(2, size=2000)] + rng.normal(size=(2000, 2)) * [0.2, 0.8]
y = rng.integers(2, size=300)


def hidden() -> keras.Layer:
    return keras.layers.Dense(32, "tanh")


model = CycleCVAE(
    y_given_x=Categorical(hidden(), units=2),
    # A learned scale is as wide as each group at first, so the classifier sees all of it.
    decoder=Gaussian(hidden(), units=2, scale=1.0, learn_scale=True),
    encoder=Gaussian(hidden(), units=1),
)
model.compile(keras.optimizers.Adam(0.003), steps_per_execution=16)
model.fit(x, y, epochs=150, verbose=0)

labels = model.infer(centres)
drawn = model.sample(labels, count=500, seed=0)
print("labels of the two centres:", labels)
print("means of their samples:\n", drawn.mean(axis=1).round(1))
print("spreads of their samples:\n", drawn.std(axis=1).round(1))
