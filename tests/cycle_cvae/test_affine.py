import doctest
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy import stats

from cyclekeras.cycle_cvae.affine.data import AffineData
from cyclekeras.cycle_cvae.model import CycleBase
from cyclekeras.layers import Gaussian
from cyclekeras.theory import active_dimensions

TRUTH = AffineData.random(seed=100)
X, Y = TRUTH.unpaired(20480, 15360, seed=100)
NEW_X, NEW_Y = TRUTH.pairs(2000, seed=1)


@pytest.fixture(scope="module")
def model():
    """The manual's example, run as a test. With `tries=0`, its start ends in a local minimum."""
    page = (Path(__file__).parents[2] / "docs" / "theory.md").read_text(encoding="utf-8")
    _, text = page.split("## The affine CycleCVAE")
    examples = doctest.DocTestParser().get_doctest(text, {}, "theory.md", None, None)
    assert not doctest.DocTestRunner().run(examples, clear_globs=False).failed
    return examples.globs["model"]


def test_the_generator_has_the_stated_moments():
    x, y = TRUTH.pairs(200_000)
    np.testing.assert_allclose(np.cov(y.T), np.eye(2), atol=0.02)
    np.testing.assert_allclose(np.cov(x.T), TRUTH.a @ TRUTH.a.T + TRUTH.b @ TRUTH.b.T, atol=0.04)
    np.testing.assert_allclose(x.mean(axis=0), TRUTH.c, atol=0.02)
    assert stats.skew(y).min() > 0.5


def test_recovers_the_truth_and_switches_off_surplus_dimensions(model):
    maps = model.maps
    assert max(TRUTH.errors(maps.w_x, maps.v_x, maps.b_x).values()) < 0.05
    active = active_dimensions(model.posterior, NEW_X).active
    assert len(active) == 2
    assert np.abs(np.delete(maps.v_x, active, axis=1)).max() < 0.01


def test_x_and_the_pair_of_y_and_z_determine_each_other(model):
    y, z = model.infer(NEW_X), model.encode(NEW_X)
    assert np.std(y - NEW_Y) < 0.05
    assert np.std(model.decode(y, z) - NEW_X) < 0.01
    mixed = model.decode(y, z[::-1])
    assert np.std(model.infer(mixed) - y) < 0.01
    assert np.std(model.encode(mixed) - z[::-1]) < 0.01


def test_reloads(model, tmp_path):
    model.save(tmp_path / "affine.keras")
    loaded = keras.saving.load_model(tmp_path / "affine.keras")
    np.testing.assert_array_equal(loaded.sample(NEW_Y, seed=0), model.sample(NEW_Y, seed=0))


def test_the_plain_cycle_loses_what_y_lacks():
    parts = Gaussian(units=2, scale=1.0), Gaussian(units=6, scale=1.0)
    base = CycleBase(*parts, marginal_weight=0.0)
    base.compile(keras.optimizers.Adam(0.01), steps_per_execution=20)
    base.fit(X, Y, batch_size=64, epochs=3, verbose=0)
    # The best that any two numbers a row can do is to keep the two leading components.
    floor = np.linalg.eigvalsh(np.cov(NEW_X.T))[:-2].sum()
    lost = np.sum((base.sample(base.infer(NEW_X))[:, 0] - NEW_X) ** 2, axis=1).mean()
    assert floor > 2
    assert lost == pytest.approx(floor, rel=0.1)
