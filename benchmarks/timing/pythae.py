"""A VAE with the sizes of pythae's default one for MNIST: 512 hidden units, and 10 for z."""

from functools import partial
from pathlib import Path

import keras
import numpy as np

import cyclekeras as ck
from timing import clocks, latent, options


def cases(folder: Path) -> clocks.Cases:
    def step(steps_per_execution: int = 1) -> clocks.Row:
        keras.config.set_dtype_policy(options.DTYPE.value)
        pixels = [keras.layers.Dense(512, "relu"), keras.layers.Dense(784, "sigmoid")]
        model = ck.models.VAE(
            ck.layers.Gaussian(keras.layers.Dense(512, "relu"), units=10),
            ck.layers.Gaussian(keras.Sequential(pixels), scale=1.0),
        )
        model.compile(keras.optimizers.Adam(1e-4), steps_per_execution=steps_per_execution)
        model.fits_mixture_itself = False
        x = np.random.default_rng(0).random((640, 784), dtype="float32")
        return latent.steps(model, x, [64, 640], [300, 50])

    yield "vae", step
    yield "ten_steps_a_call", partial(step, steps_per_execution=10)
