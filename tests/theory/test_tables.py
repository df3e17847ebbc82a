import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from cyclekeras.errors import InputError
from cyclekeras.theory import check_tables

seeds = st.integers(0, 2**32 - 1)


def normalised(table, axis):
    sums = table.sum(axis, keepdims=True)
    return table / np.where(sums > 0, sums, 1)


def conditionals(joint):
    return normalised(joint, 0), normalised(joint, 1)


def sparse_pair(seed):
    """The conditionals of a sparse joint, with a few cells of each changed, added or removed."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 7, size=2)
    joint = rng.integers(1, 5, shape) * (rng.random(shape) < rng.uniform(0.15, 0.7))
    tables = [joint.astype(float), joint.astype(float)]
    for table in tables:
        for _ in range(rng.integers(3)):
            table[tuple(rng.integers(shape))] = rng.integers(4)
        if not table.any():
            table[0, 0] = 1
    return normalised(tables[0], 0), normalised(tables[1], 1)


def largest_mass(p, q, row):
    """The most that any compatible joint gives a row, by linear programming. None if none is."""
    rows, columns = p.shape
    cells = np.eye(rows * columns).reshape(rows, columns, -1)
    equations = [cells - p[..., None] * cells.sum(0), cells - q[..., None] * cells.sum(1)[:, None]]
    matrix = np.vstack([*(e.reshape(p.size, -1) for e in equations), np.ones(p.size)])
    result = linprog(-cells[row].sum(0), A_eq=matrix, b_eq=np.eye(len(matrix))[-1])
    return -result.fun if result.success else None


@settings(max_examples=200)
@given(seeds)
def test_agrees_with_a_linear_program(seed):
    p, q = sparse_pair(seed)
    verdict = check_tables(p, q, tolerance=0)
    assert verdict.compatible == (largest_mass(p, q, 0) is not None)
    for joint in verdict.joints:
        assert joint.sum() == pytest.approx(1)
        np.testing.assert_allclose(joint, p * joint.sum(0), atol=1e-12)
        np.testing.assert_allclose(joint, q * joint.sum(1, keepdims=True), atol=1e-12)
    if verdict.compatible:
        # The joints are the corners of the feasible set, so none may be missing.
        found = np.max([joint.sum(1) for joint in verdict.joints], axis=0)
        np.testing.assert_allclose(found, [largest_mass(p, q, r) for r in range(len(p))], atol=1e-7)


@settings(max_examples=300)
@given(seeds)
def test_every_witness_can_be_checked_by_hand(seed):
    p, q = sparse_pair(seed)
    verdict = check_tables(p, q)
    assert verdict.compatible or verdict.witnesses
    for witness in verdict.witnesses:
        cells = witness.cells
        if witness.kind == "support conflict":
            assert (p[cells[0]] == 0) != (q[cells[0]] == 0)
            continue
        assert np.array_equal(np.sort(cells[::2], axis=0), np.sort(cells[1::2], axis=0))
        first, second = (math.prod(p[c] / q[c] for c in cells[k::2]) for k in (0, 1))
        assert abs(math.log(first / second)) > 1e-3
        assert f"= {first:.6g}" in str(witness)


@settings(max_examples=300)
@given(seeds)
def test_the_gibbs_joint_is_stationary(seed):
    p, q = sparse_pair(seed)
    for support in check_tables(p, q).stationary:
        joint = support.joint
        moved = (p * joint.sum(0) + q * joint.sum(1, keepdims=True)) / 2
        np.testing.assert_allclose(moved, joint, atol=1e-9)
        gaps = np.abs(normalised(joint, 0) - p)[:, support.columns].sum(0) / 2
        assert support.distance_from_x_given_z == pytest.approx(gaps.max())
        assert support.distance_from_z_given_x > 0


@settings(max_examples=200)
@given(seeds, st.sampled_from([1, 4, 10]), st.sampled_from(["float32", "float64"]))
def test_three_decimals_of_a_true_pair_stay_compatible(seed, skew, dtype):
    rng = np.random.default_rng(seed)
    joint = rng.random(rng.integers(2, 9, size=2)) ** skew
    verdict = check_tables(*(table.round(3).astype(dtype) for table in conditionals(joint)))
    assert verdict.compatible
    assert verdict.tolerances == (0.0005, 0.0005)
    if skew == 1:
        np.testing.assert_allclose(verdict.joints[0], joint / joint.sum(), atol=0.002)


def test_a_slip_just_beyond_the_rounding_is_caught():
    p = [[0.5, 0.5], [0.5, 0.5]]
    assert check_tables(p, [[0.5, 0.5], [0.501, 0.499]]).compatible
    assert not check_tables(p, [[0.5, 0.5], [0.503, 0.497]]).compatible
    assert not check_tables(p, [[0.5, 0.5], [0.501, 0.499]], tolerance=0).compatible


def test_the_ratio_need_not_factorise_outside_the_support():
    p = [[0.5, 0.5, 0.2], [0.5, 0.5, 0.3], [0, 0, 0.5]]
    q = [[0.5, 0.5, 0], [0.5, 0.5, 0], [0.1, 0.2, 0.7]]
    verdict = check_tables(p, q)
    assert verdict.determinate
    np.testing.assert_allclose(verdict.joints[0], [[0.25, 0.25, 0], [0.25, 0.25, 0], [0, 0, 0]])


def test_separate_blocks_each_hold_a_joint():
    verdict = check_tables(np.eye(3), np.eye(3))
    assert verdict.compatible
    assert not verdict.determinate
    np.testing.assert_array_equal(verdict.joints, [np.diag(row) for row in np.eye(3)])


@pytest.mark.parametrize("case", ["dense", "banded", "incompatible"])
def test_large_tables_are_quick(case):
    joint = np.random.default_rng(0).uniform(0.5, 1, (2000, 2000))
    joint = np.triu(np.tril(joint, 1)) if case == "banded" else joint
    p, q = conditionals(joint)
    q = q[::-1] if case == "incompatible" else q
    began = time.thread_time()
    verdict = check_tables(p, q)
    assert time.thread_time() - began < 2
    assert verdict.compatible == (case != "incompatible")
    if verdict.compatible:
        assert np.allclose(verdict.joints[0], joint / joint.sum(), rtol=1e-8, atol=0)


@pytest.mark.parametrize(
    ("p", "cause"),
    [
        ([[1.1, 0.5], [-0.1, 0.5]], "negative entry, -0.1, at row 2, column 1"),
        ([[np.nan, 0.5], [1, 0.5]], "non-finite"),
        ([[0.9, 0.1], [0.6, 0.4]], "sums the wrong way"),
        ([[0.5, 0.5], [0.2, 0.5]], "column 1 sums to 0.7"),
        ([[0.33, 0.5], [0.33, 0.5], [0.33, 0]], "two decimals"),
        ([[50, 20], [50, 80]], "percentages"),
        ([[1, 1, 1]], "different shapes"),
        ([[1, 1], [0]], "rectangular"),
        ([1, 0], "a row per x"),
        ([[0, 0], [0, 0]], "only zeros"),
    ],
)
def test_bad_tables_name_their_fault(p, cause):
    with pytest.raises(InputError, match=cause):
        check_tables(p, np.eye(2))
