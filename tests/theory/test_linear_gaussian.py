import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cyclekeras.errors import InputError
from cyclekeras.theory import GaussianJoint, LinearGaussian, check_linear_gaussian


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.integers(1, 4))
def test_a_joint_is_recovered_from_its_conditionals(seed, x_size, z_size):
    rng, size = np.random.default_rng(seed), x_size + z_size
    factor = rng.normal(size=(size, 2 * size)) * 10 ** rng.uniform(-2, 2, (size, 1))
    truth = GaussianJoint(rng.normal(size=size), factor @ factor.T, x_size)
    joint = check_linear_gaussian(*truth.conditionals()).joint
    np.testing.assert_allclose(joint.mean, truth.mean, rtol=1e-6)
    np.testing.assert_allclose(joint.covariance, truth.covariance, rtol=1e-6)
    x = rng.normal(size=(3, x_size))
    exact = stats.multivariate_normal(truth.mean[:x_size], truth.covariance[:x_size, :x_size])
    np.testing.assert_allclose(joint.log_prob_x(x), exact.logpdf(x), rtol=1e-5)


def test_a_ratio_that_factorises_may_still_be_improper():
    verdict = check_linear_gaussian(LinearGaussian(1.0), LinearGaussian(1.0))
    assert (verdict.factorises, verdict.proper, verdict.compatible) == (True, False, False)
    assert verdict.joint is None


def test_an_incompatible_pair_settles_where_its_gibbs_chain_does():
    p = LinearGaussian([[0.8], [-0.3]], [1.0, 2.0], [0.5, 2.0])
    q = LinearGaussian([[0.2, 0.6]], -1.0, 0.3)
    verdict = check_linear_gaussian(p, q)
    assert verdict.proper
    assert not verdict.compatible
    rng, z = np.random.default_rng(0), np.zeros((100_000, 1))
    for _ in range(10):
        x = rng.normal(z * [0.8, -0.3] + [1, 2], np.sqrt([0.5, 2]))
        z = rng.normal(x @ [[0.2], [0.6]] - 1, np.sqrt(0.3))
    np.testing.assert_allclose(
        np.cov(np.hstack([x, z]).T), verdict.stationary.covariance, atol=0.03
    )
    np.testing.assert_allclose(np.hstack([x, z]).mean(0), verdict.stationary.mean, atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.eye(2), 0, [[1, 2], [2, 1]]), "positive definite"),
        ((np.eye(2), 0, [[1, 0.5], [0, 1]]), "symmetric"),
        ((np.eye(2), [0, 0, 0]), "do not fit"),
        ((np.ones((2, 3)),), "needs"),
        ((np.nan,), "finite"),
    ],
)
def test_bad_parameters_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        check_linear_gaussian(LinearGaussian(*arguments), LinearGaussian(np.eye(2)))
