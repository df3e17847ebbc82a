"""The default for two columns: its chain, the check of that chain, and its density."""

import dataclasses

import keras
import numpy as np
import pytest
from scipy import special, stats

import cyclekeras as ck
from cyclekeras.cygen.preset import LatentPreset
from cyclekeras.cygen.scores.chain_check import check_chain, correlation_within_modes
from cyclekeras.cygen.scores.two_sample import mode_shares, neighbour_groups
from cyclekeras.io.arrays import Array
from cyclekeras.samplers import Sampler

CENTRES, WIDTH, SHARES = np.array([[0, 0], [60, 1], [20, 7]]), np.array([8, 0.6]), [0.6, 0.3, 0.1]


def three_modes(count, seed):
    random = np.random.default_rng(seed)
    modes = random.choice(3, count, p=SHARES)
    return Array(random.normal(CENTRES[modes], WIDTH), None, modes)


def true_log_density(x):
    each = stats.norm(CENTRES, WIDTH).logpdf(x[:, None]).sum(axis=-1)
    return special.logsumexp(each + np.log(SHARES), axis=1)


HELD_OUT = three_modes(600, seed=1)


@pytest.fixture(scope="module")
def trained():
    x = three_modes(16_000, seed=0).values
    preset = dataclasses.replace(LatentPreset.for_data("cygen", x), components=4, pretraining=0.0)
    model = preset.build("cygen", x)
    model.fit(x, batch_size=125, epochs=7, verbose=0)
    return model


@pytest.mark.core
def test_the_chain_finds_the_data_from_anywhere_and_forgets_its_start(trained):
    check = check_chain(trained, HELD_OUT, steps=60)
    assert check["holds"] and check["sampler"] == "gibbs"
    assert max(check["from_noise"], check["from_box"], check["from_data"]) < 0.57


def test_samples_need_no_mixture_for_the_shares_of_unequal_modes(trained):
    assert trained.sampler.start == "noise"
    shares = mode_shares(trained.sample(2000, seed=0), HELD_OUT.values, HELD_OUT.labels)
    np.testing.assert_allclose(list(shares.values()), SHARES, atol=0.06)


def test_a_chain_that_stands_still_fails_the_check(trained):
    check = check_chain(trained, HELD_OUT, steps=2, sampler=Sampler("langevin_x", step_size=1e-9))
    assert check["from_data"] < 0.57 and check["from_box"] > 0.65
    assert check["correlation"] > 0.99 and check["holds"] is False
    assert check_chain(trained, HELD_OUT.take(slice(5)), steps=2)["holds"] is None


@pytest.mark.core
def test_the_log_density_is_the_true_one_in_the_datas_units(trained):
    found, true = trained.log_density(HELD_OUT.values), true_log_density(HELD_OUT.values)
    assert abs(np.mean(found - true)) < 0.1 and np.corrcoef(found, true)[0, 1] > 0.93
    outliers = np.array([[30, 3.5], [60, 7], [-60, 0], [1e4, -1e4]])
    rows = np.concatenate([outliers, HELD_OUT.values[len(outliers) :]])
    mixed = trained.log_density(rows)
    assert mixed[:4].max() < np.quantile(found, 0.01)
    np.testing.assert_allclose(mixed[4:], found[4:], atol=1e-4)


@pytest.mark.core
def test_compatible_conditionals_give_the_exact_density_from_any_one_draw():
    # z ~ N(0, 1) and x = z + N(0, 1), so x ~ N(0, 2). A new mixture is that standard normal.
    encoder = ck.layers.Gaussian(keras.layers.Rescaling(0.5), scale=0.5**0.5)
    model = ck.models.CyGen(encoder, ck.layers.Gaussian(scale=1.0), components=2)
    model.build((None, 3))
    model.compile(run_eagerly=True)
    x = np.random.default_rng(0).normal(0, 3, (5, 3))
    for seed in 0, 1:
        with pytest.warns(UserWarning, match="fit_mixture"):
            found = model.log_density(x, draws=1, seed=seed)
        np.testing.assert_allclose(found, stats.norm(0, 2**0.5).logpdf(x).sum(axis=1), rtol=1e-4)


@pytest.mark.core
@pytest.mark.parametrize("classes", [1, 2])
def test_the_mixtures_density_matches_scipy_with_unused_components(classes):
    random, mixture = np.random.default_rng(0), ck.layers.LatentMixture(2, 3, classes)
    labels = np.arange(40) % classes
    z = random.normal(size=(40, 2)) @ [[1, 0.8], [0, 0.5]] + 5 * labels[:, None]
    mixture.fit(z, labels, np.arange(40), np.bincount(labels))
    found = mixture.log_prob(z.reshape(2, 20, 2).astype("float32"), labels[:20].astype("int32"))
    for label in range(classes):
        rows = z[labels == label]
        expected = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T, ddof=0)).logpdf(rows)
        np.testing.assert_allclose(np.ravel(found)[labels == label], expected, rtol=1e-3)


@pytest.mark.parametrize("memory", [0.0, 0.6])
def test_the_correlation_ignores_which_mode_a_chain_stays_in(memory):
    random = np.random.default_rng(0)
    centres = 100 * random.integers(3, size=(3000, 1))
    first, fresh = random.normal(size=(2, 3000, 2))
    start, end = centres + first, centres + memory * first + np.sqrt(1 - memory**2) * fresh
    modes = neighbour_groups(start)
    assert len(np.unique(modes)) == 3
    assert correlation_within_modes(start, end, start, modes) == pytest.approx(memory, abs=0.04)


def test_few_rows_for_their_columns_get_no_decoder_that_could_learn_them_by_heart():
    def components(rows, columns, preset="default"):
        return LatentPreset.for_data("cygen", np.zeros((rows, columns)), preset).decoder_components

    assert [components(100, 2), components(400, 2), components(5000, 2)] == [0, 4, 8]
    assert components(5000, 4, "wide") == 7
    assert components(5000, 4) == components(5000, 2, "flow") == components(5000, 2, "paper") == 0
