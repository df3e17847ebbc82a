import dataclasses

import numpy as np
import pytest
from keras import ops

from cyclekeras.backend import tfd
from cyclekeras.theory import active_dimensions, compatibility_report

pytestmark = pytest.mark.core

X = np.random.default_rng(0).normal(size=(4000, 1))


def linear(weight, scale=1.0):
    return lambda given: tfd.Normal(weight * ops.convert_to_tensor(given), np.float32(scale))


def test_a_compatible_pair_has_no_gap():
    report = compatibility_report(linear(0.5, 0.5**0.5), linear(1.0), X, batch_size=2500)
    assert report.relative_gap < 1e-4
    assert (report.support_conflicts, report.rectangles) == (0, 16000)


def test_the_gap_and_its_error_match_the_closed_form():
    # The odds ratios are a (x - x')(z - z') and b (x - x')(z - z'), with both factors Gaussian.
    a, b = 0.9, 0.4
    dx = (1 - a * b) ** 2 + a**2 + 1
    cross = b * dx - a
    dz = b**2 * dx + 2 - 2 * a * b
    exact = (a - b) * np.sqrt(dx * dz + 2 * cross**2)
    parts = np.random.default_rng(1).normal(size=(16, 500, 1))
    reports = [compatibility_report(linear(b), linear(a), x, 2, k) for k, x in enumerate(parts)]
    gaps, error = [r.gap for r in reports], np.mean([r.gap_error for r in reports])
    assert np.mean(gaps) == pytest.approx(exact, abs=error)
    assert 0.5 < np.std(gaps) / error < 1.6
    assert reports[0].relative_gap == pytest.approx((a - b) / np.hypot(a, b), rel=1e-4)


def test_units_do_not_matter():
    plain = compatibility_report(linear(0.4), linear(0.9), X, batch_size=len(X))
    pair = linear(0.4 * 7 / 1e3, 7), linear(0.9 * 1e3 / 7, 1e3)
    rescaled = compatibility_report(*pair, 1e3 * X, batch_size=len(X))
    assert dataclasses.asdict(rescaled) == pytest.approx(dataclasses.asdict(plain), 1e-3, 1e-5)


def test_tied_weights_make_binary_conditionals_compatible():
    rng = np.random.default_rng(0)
    weights, other = rng.normal(size=(2, 5, 3)).astype("float32")
    x = rng.integers(2, size=(300, 5))

    def binary(matrix):
        return lambda given: tfd.Bernoulli(logits=ops.matmul(given, matrix), dtype=np.float32)

    assert compatibility_report(binary(weights), binary(weights.T), x).relative_gap < 1e-4
    assert compatibility_report(binary(weights), binary(other.T), x).relative_gap > 0.5


def test_zero_densities_are_counted_not_averaged():
    report = compatibility_report(
        lambda x: tfd.Uniform(x - 1, x + 1), linear(1.0), X, batch_size=len(X)
    )
    assert 0.3 < report.support_conflicts < 0.9
    assert np.isfinite(report.gap)


def test_active_dimensions_are_the_shares_that_x_explains():
    encoder = linear(np.array([3e3, 0, 1e-3], "float32"), [1e3, 1, 1e-3])
    found = active_dimensions(encoder, X, batch_size=2500)
    np.testing.assert_allclose(found.shares, [0.9, 0, 0.5], atol=0.01)
    assert found.active.tolist() == [0, 2]
