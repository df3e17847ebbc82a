import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import cyclekeras as ck
from cyclekeras.backend import as_seed
from cyclekeras.backend.noise import draw, seeds_for

pytestmark = pytest.mark.core


def mixture(size, seed, rows):
    """One mixture in each row, and its weights, means and covariances."""
    layer = ck.layers.GaussianMixture(units=size, components=3)
    parameters = np.random.default_rng(seed).normal(size=size * layer.parameters_per_value)
    made = layer.distribution(np.tile(parameters.astype("float32"), (rows, 1)))
    slopes = np.zeros((3, size, size))
    for index, column in enumerate(made.slopes):
        slopes[:, :, index] = np.transpose(column[0])
    factors = np.linalg.inv(np.eye(size) - slopes) * np.transpose(made.scales[0])[:, None]
    weights = special.softmax(np.array(made.logits[0], float))
    return made, weights, np.transpose(made.means[0]), factors @ factors.transpose(0, 2, 1)


@settings(max_examples=4)
@given(st.integers(1, 3), st.integers(0, 99))
def test_the_density_matches_scipy(size, seed):
    made, weights, means, covariances = mixture(size, seed, rows=4)
    x = np.random.default_rng(seed).normal(size=(4, size)).astype("float32")
    parts = [stats.multivariate_normal(*p).logpdf(x) for p in zip(means, covariances, strict=True)]
    expected = special.logsumexp(parts, axis=0, b=weights[:, None])
    np.testing.assert_allclose(made.log_prob(x), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("by_row", [False, True])
def test_draws_have_the_mixtures_moments(by_row):
    made, weights, means, covariances = mixture(3, seed=0, rows=20_000)
    x = np.array(draw(made, seeds_for(np.zeros(20_000), 0) if by_row else as_seed(0)))
    mean = weights @ means
    spreads = covariances + (means - mean)[:, :, None] * (means - mean)[:, None]
    np.testing.assert_allclose(made.mean()[0], mean, atol=1e-5)
    np.testing.assert_allclose(x.mean(axis=0), mean, atol=0.04)
    np.testing.assert_allclose(np.cov(x.T), np.tensordot(weights, spreads, 1), atol=0.06)
