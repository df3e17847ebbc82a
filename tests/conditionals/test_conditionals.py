import keras
import numpy as np
import pytest
from keras import ops
from scipy import special, stats

import cyclekeras as ck
from cyclekeras.backend import tfd

pytestmark = pytest.mark.core
KINDS = [ck.layers.Gaussian, ck.layers.Bernoulli, ck.layers.Categorical]
X = np.random.default_rng(0).normal(size=(5, 4)).astype("float32")


def test_gaussian_density_matches_scipy():
    expected = stats.norm(X[:, :2], np.logaddexp(0, X[:, 2:])).logpdf(0.5).sum(1)
    found = ck.layers.Gaussian()(X).log_prob(np.full((5, 2), 0.5, "float32"))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_shared_scale_covers_images():
    images = X.reshape(5, 2, 2, 1)
    layer = ck.layers.Gaussian(scale=0.5, learn_scale=True)
    expected = stats.norm(X, 0.5).logpdf(0).sum(1)
    np.testing.assert_allclose(layer.log_prob(0 * images, given=images), expected, rtol=1e-5)
    assert len(layer.trainable_weights) == 1


def test_discrete_masses_match_scipy():
    value = np.eye(4, dtype="float32")[[0, 1, 2, 3, 0]]
    bernoulli = stats.bernoulli(special.expit(X)).logpmf(value).sum(1)
    np.testing.assert_allclose(ck.layers.Bernoulli()(X).log_prob(value), bernoulli, rtol=1e-5)
    categorical = (special.log_softmax(X, 1) * value).sum(1)
    np.testing.assert_allclose(ck.layers.Categorical()(X).log_prob(value), categorical, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_returns_a_float32_distribution_a_row(kind, policy):
    keras.config.set_dtype_policy(policy)
    distribution = kind(keras.layers.Dense(6), 3)((X, X.reshape(5, 2, 2)))
    assert isinstance(distribution, tfd.Distribution)
    assert (tuple(distribution.batch_shape), tuple(distribution.event_shape)) == ((5,), (3,))
    assert keras.backend.standardize_dtype(distribution.mode().dtype) == "float32"


def test_functional_network_gets_its_inputs_apart():
    a, b = keras.Input((4,)), keras.Input((4,))
    layer = ck.layers.Gaussian(keras.Model([a, b], a - 2 * b), scale=1.0)
    np.testing.assert_allclose(layer.mean((X, X)), -X)


def test_training_reaches_the_network():
    layer = ck.layers.Gaussian(keras.Sequential([keras.layers.Dropout(0.5)]), scale=1.0)
    np.testing.assert_allclose(layer.mean(X), X)
    assert (ops.convert_to_numpy(layer.mean(X, training=True)) == 0).any()


@pytest.mark.parametrize("kind", KINDS)
def test_functional_model_draws_fresh_samples_and_reloads(kind, tmp_path):
    layer = kind(keras.Sequential([keras.layers.Dense(6)]), 30)
    inputs = keras.Input((4,))
    model = keras.Model(inputs, [layer(inputs), layer.mean(inputs), layer.mode(inputs)])
    model.compile(jit_compile=True)
    first, second = model.predict(X, verbose=0), model.predict(X, verbose=0)
    assert not np.array_equal(first[0], second[0])
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras", compile=False)(X)
    np.testing.assert_allclose(reloaded[1], layer(X).mean(), atol=1e-5)
    np.testing.assert_allclose(reloaded[2], first[2], atol=1e-5)


def test_functional_model_learns_a_known_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2048, 1)).astype("float32")
    y = (2 * x + rng.normal(scale=0.3, size=x.shape)).astype("float32")
    layer = ck.layers.Gaussian(units=1)
    given, value = keras.Input((1,)), keras.Input((1,))
    model = keras.Model([given, value], layer.log_prob(value, given=given))
    model.compile(keras.optimizers.Adam(0.03), loss=lambda _, log_prob: -log_prob)
    model.fit([x, y], np.zeros(len(x)), batch_size=256, epochs=60, verbose=0)
    at_one = layer(np.ones((1, 1), "float32"))
    assert float(at_one.mean()[0, 0]) == pytest.approx(2, abs=0.1)
    assert float(at_one.stddev()[0, 0]) == pytest.approx(0.3, abs=0.05)
