import keras
import numpy as np
import pytest

from cyclekeras.backend import tfd
from cyclekeras.training.callbacks.compatibility_monitor import CompatibilityMonitor


@pytest.mark.core
def test_follows_the_weights_of_a_plain_keras_model():
    # The model learns z = x / 2, the one slope at which it agrees with the fixed decoder.
    x = np.random.default_rng(0).normal(size=(256, 1)).astype("float32")
    dense = keras.layers.Dense(1, kernel_initializer="zeros")
    model = keras.Sequential([keras.Input((1,)), dense])
    model.compile(keras.optimizers.SGD(0.05), "mse")
    monitor = CompatibilityMonitor(
        x, lambda x: tfd.Normal(model(x), 1.0), lambda z: tfd.Normal(z / 2, 1.0), draws=1
    )
    gaps = model.fit(x, x / 2, epochs=6, callbacks=[monitor], verbose=0).history["relative_gap"]
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[0] > 0.2 > 0.02 > gaps[-1]
    assert monitor.reports[-1].relative_gap == gaps[-1]
