"""`make try-gpu-image` runs this file on the older Python and JAX that GPU images ship."""

import importlib
import pkgutil
import py_compile
from pathlib import Path

import keras
import numpy as np
import pytest

import cyclekeras as ck

pytestmark = pytest.mark.core
ROOT = Path(__file__).parents[1]


def test_every_module_imports_unless_it_needs_tensorflow():
    missing = set()
    for module in pkgutil.walk_packages(ck.__path__, "cyclekeras."):
        if module.name.rpartition(".")[2] not in ("__main__", "on_jax", "on_tensorflow"):
            try:
                importlib.import_module(module.name)
            except ModuleNotFoundError as error:
                missing.add(error.name)
    assert missing <= {"tensorflow"}


def test_every_script_compiles(tmp_path):
    scripts = [
        p for top in ("benchmarks", "cyclekeras", "examples") for p in ROOT.glob(f"{top}/**/*.py")
    ]
    assert all(py_compile.compile(p, tmp_path / "out.pyc", doraise=True) for p in scripts)


def test_a_model_trains_and_comes_back_from_its_file(tmp_path):
    x, _ = ck.data.pinwheel(256)
    model = ck.models.VAE(ck.layers.Gaussian(units=2), ck.layers.Gaussian(units=2), components=2)
    model.compile(keras.optimizers.Adam(0.05))
    losses = model.fit(x, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded.encode(x), model.encode(x), atol=1e-6)
