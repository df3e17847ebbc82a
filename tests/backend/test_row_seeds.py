import numpy as np
import pytest
import scipy.stats
from keras import ops

from cyclekeras.backend import compiled, split_seed, tfd
from cyclekeras.backend.noise import draw, normal_like, seeds_for
from cyclekeras.backend.row_seeds import row_seeds

pytestmark = pytest.mark.core
ROWS = 4000


def noise(seed, width=8):
    return ops.convert_to_numpy(normal_like(ops.zeros((seed.shape[0], width)), seed))


def test_noise_is_normal_and_independent_across_rows_columns_seeds_and_splits():
    same = np.zeros(ROWS, "int32")
    seeds = [seeds_for(same, 0), seeds_for(same, 1), seeds_for(same + 1, 0)]
    seeds += [row_seeds(np.arange(2, ROWS + 2, dtype="int32"), same), *split_seed(seeds[0], 3)]
    values = np.hstack([noise(seed) for seed in seeds])
    assert scipy.stats.kstest(values.ravel(), "norm").pvalue > 0.01
    for form in values, values**2:
        correlations = np.corrcoef(np.hstack([form, np.roll(form, 1, axis=0)]).T)
        assert np.abs(np.triu(correlations, 1)).max() < 4.6 / ROWS**0.5


def test_a_rows_noise_follows_its_values_and_not_its_place():
    rows = np.array([[1.5, 2], [2, 1.5], [0, 0], [1.5, 2]], "float32")
    together = noise(seeds_for(rows, 3))
    assert len(np.unique(together, axis=0)) == 4
    np.testing.assert_array_equal(noise(seeds_for(rows[::-1], 3)), together[[0, 2, 1, 3]])
    np.testing.assert_array_equal(noise(seeds_for(rows[1:2], 3)), together[1:2])


@pytest.mark.parametrize(
    ("family", "mean", "variance"),
    [
        (lambda ones: tfd.Independent(tfd.Normal(3 * ones, 2.0), 1), 3, 4),
        (
            lambda ones: tfd.Independent(tfd.Bernoulli(probs=0.2 * ones, dtype=np.float32), 1),
            0.2,
            0.16,
        ),
        (lambda ones: tfd.Categorical(ops.log(ones * np.array([0.7, 0.3], "float32"))), 0.3, 0.21),
        (lambda ones: tfd.Independent(tfd.Laplace(ones, 2.0), 1), 1, 8),
    ],
    ids=["normal", "bernoulli", "categorical", "any other"],
)
def test_draws_have_their_moments_in_any_batch(family, mean, variance):
    sample = compiled(lambda ones, seed: draw(family(ones), seed))
    ones = np.ones((ROWS, 2), "float32")
    seeds = ops.convert_to_numpy(seeds_for(ones, 0))
    values = ops.convert_to_numpy(sample(ones, seeds))
    np.testing.assert_allclose([values.mean(), values.var()], [mean, variance], rtol=0.08)
    np.testing.assert_allclose(sample(ones[5:25], seeds[5:25]), values[5:25], atol=1e-6)
