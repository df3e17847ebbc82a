import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops
from scipy import stats

from cyclekeras.backend import as_seed, compiled, grad, vjp
from cyclekeras.cygen.flow.layer import SylvesterFlow

X = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")


def bent_flow(units, steps, strength=0.6):
    """A flow whose head is large enough to be far from a Gaussian."""
    layer = SylvesterFlow(None, units, steps, reflections=3)
    layer.build(X.shape)
    kernel = np.random.default_rng(1).normal(size=layer.head.kernel.shape)
    layer.head.kernel.assign(strength * kernel / np.sqrt(3))
    return layer


@pytest.mark.parametrize(("units", "steps"), [(1, 2), (2, 5), (6, 2)])
def test_density_inverse_and_score_agree_with_autodiff(units, steps):
    flow = bent_flow(units, steps)(X)
    noise = flow.noise(as_seed(0))
    z, log_prob = flow.forward(noise)
    pull_back = vjp(lambda e: flow.forward(e)[0], noise)[1]
    jacobian = np.stack([pull_back(0 * z + row)[0] for row in np.eye(units, dtype="float32")], 1)
    expected = stats.norm.logpdf(noise).sum(1) - np.linalg.slogdet(jacobian)[1]
    np.testing.assert_allclose(log_prob, expected, atol=1e-4)
    np.testing.assert_allclose(flow.inverse(z), noise, atol=1e-4)
    np.testing.assert_allclose(flow.log_prob(z), expected, atol=1e-3)
    np.testing.assert_allclose(flow.score(noise), grad(flow.log_prob)(z), rtol=1e-2, atol=1e-3)


def test_density_integrates_to_one_and_matches_the_samples():
    layer = bent_flow(2, 2)
    axis = np.linspace(-12, 12, 301, dtype="float32")
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    mass = np.exp(layer.log_prob(grid, given=np.repeat(X[:1], len(grid), 0))) * 0.08**2
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    draws = ops.convert_to_numpy(layer(X[:1]).sample(20_000, seed=as_seed(0)))[:, 0]
    np.testing.assert_allclose(draws.mean(0), mass @ grid, atol=0.04)


def test_draws_come_with_their_density_in_any_shape():
    flow = bent_flow(2, 1)(X)
    z, log_prob = flow.experimental_sample_and_log_prob((2, 1), seed=as_seed(0))
    assert (tuple(z.shape), tuple(log_prob.shape)) == ((2, 1, 6, 2), (2, 1, 6))
    np.testing.assert_allclose(flow.log_prob(z), log_prob, atol=1e-3)


@pytest.fixture(scope="module", params=[2, 5])
def round_trip(request):
    layer = bent_flow(request.param, 2, strength=1.0)

    def run(x, z):
        flow = layer(x)
        return flow.forward(flow.inverse(z[:, : request.param]))

    return compiled(run, layer)


@pytest.mark.core
@settings(max_examples=15)
@given(seed=st.integers(0, 999), spread=st.sampled_from([0.01, 1.0, 30.0]))
def test_any_point_is_inverted_whatever_else_is_in_the_batch(round_trip, seed, spread):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(6, 3)), spread * random.normal(size=(6, 5))
    x, z = x.astype("float32"), z.astype("float32")
    found, log_prob = map(np.asarray, round_trip(x, z))
    np.testing.assert_allclose(found, z[:, : found.shape[1]], atol=1e-3, rtol=1e-3)
    others = np.array([0, 5, 5, 3, 1, 1])
    np.testing.assert_allclose(round_trip(x[others], z[others])[1], log_prob[others], rtol=1e-3)


def test_works_in_a_functional_model_and_reloads(tmp_path):
    keras.config.set_dtype_policy("mixed_bfloat16")
    x, z = keras.Input((3,)), keras.Input((2,))
    model = keras.Model([x, z], SylvesterFlow(keras.layers.Dense(4), 2, 1).log_prob(z, given=x))
    model.save(tmp_path / "flow.keras")
    loaded = keras.saving.load_model(tmp_path / "flow.keras")
    expected = model.predict([X, X[:, :2]], verbose=0)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(loaded([X, X[:, :2]]), expected, atol=0.05)
