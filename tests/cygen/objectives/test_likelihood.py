import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from scipy import stats

from cyclekeras.backend import as_seed, tfd
from cyclekeras.cygen.objectives.elbo import elbo_terms
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs, optimistic_log_likelihood

X = np.array([[-1.0], [0.0], [2.0]], "float32")
TRUTH = stats.norm(0, 1.25**0.5).logpdf(X[:, 0])


# The conditionals of z ~ N(0, 1) and x = z / 2 + N(0, 1).
def decoder(z):
    return tfd.Independent(tfd.Normal(z / 2, 1.0), 1)


def encoder(x):
    return tfd.Independent(tfd.Normal(0.4 * x, 0.8**0.5), 1)


def test_the_estimate_tends_to_the_marginal_from_above():
    log_probs = decoded_log_probs(decoder, X, encoder(X).sample(40_000, seed=as_seed(0)))
    np.testing.assert_allclose(optimistic_log_likelihood(log_probs), TRUTH, atol=0.02)
    in_pairs = optimistic_log_likelihood(ops.reshape(log_probs, (2, -1, 3)))
    assert (np.mean(in_pairs, axis=0) > TRUTH).all()


@given(st.lists(st.floats(-1e4, 1e4), min_size=4, max_size=4))
def test_the_estimate_lies_between_the_worst_draw_and_the_mean(values):
    found = float(optimistic_log_likelihood(np.array(values, "float32")))
    assert min(values) - 0.01 <= found <= np.mean(values) + 0.01


@pytest.mark.core
def test_the_elbo_of_the_true_posterior_is_the_marginal():
    reconstruction, kl = elbo_terms(decoder, encoder, X, as_seed(0), draws=3)
    np.testing.assert_allclose(-(reconstruction + kl), TRUTH, rtol=1e-5)
