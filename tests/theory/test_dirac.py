import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.errors import InputError
from cyclekeras.theory import check_dirac, check_dirac_table, check_tables


@given(st.integers(0, 2**32 - 1))
def test_finite_criterion_agrees_with_the_general_one(seed):
    rng = np.random.default_rng(seed)
    decoder = rng.integers(4, size=5)
    q = rng.random((4, 5)) * (rng.random((4, 5)) < 0.15) + np.eye(5)[rng.integers(5, size=4)]
    q /= q.sum(axis=1, keepdims=True)
    dirac, general = check_dirac_table(decoder, q), check_tables(np.eye(4)[:, decoder], q, 0)
    assert dirac.points.tolist() == [support.rows.item() for support in general.supports]
    assert dirac.determinate == general.determinate


def test_a_deterministic_encoder_gives_the_cycle_consistency_loss():
    x = np.linspace(-1, 1, 5)[:, None]
    verdict = check_dirac(np.square, lambda x: x, x)
    assert verdict.points.tolist() == [2, 4]
    assert verdict.cycle_loss == pytest.approx(np.abs(x**2 - x).mean())


def test_a_random_encoder_may_spread_over_the_preimage_but_not_beyond():
    rng, x = np.random.default_rng(0), np.array([[1.0], [4.0]])
    either_root = check_dirac(np.square, lambda x: rng.choice([-1, 1], x.shape) * np.sqrt(x), x)
    assert either_root.holds.all()
    assert not check_dirac(np.square, lambda x: rng.normal(np.sqrt(x), 0.01), x).compatible


def test_a_decoder_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="row index from 0 to 1"):
        check_dirac_table([0, 2], np.eye(2))
    with pytest.raises(InputError, match="gave shape"):
        check_dirac(np.ravel, np.abs, np.ones((3, 1)))
