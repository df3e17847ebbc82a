import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.cygen.tables.jobs import draw_values
from cyclekeras.errors import InputError
from cyclekeras.tables import Schema
from tests.cygen.tables.stays import stays


def drawn_apart(schema, given, seed=0):
    """Rows whose fields are drawn without any regard to each other."""
    random = np.random.default_rng(seed)

    def draws(known):
        shares = [np.divide(field.counts, sum(field.counts)) for field in schema.fields]
        bins = np.stack([random.choice(len(p), len(known), p=p) for p in shares], axis=1)
        return np.where(known < 0, bins, known), random.random(known.shape)

    return np.array(draw_values(schema, list(given), False, draws))


def test_the_rules_of_a_table_are_found():
    described = Schema.of(stays()).describe()
    assert described["departure"] == "date; above arrival"
    assert described["country"] == "category, 3 kept; follows from city"
    assert [name for name, text in described.items() if "follows" in text] == ["country"]


@given(st.integers(0, 10**6), st.sampled_from([2, 30, 1000]))
def test_orders_hold_whichever_cells_are_given(seed, spread):
    random = np.random.default_rng(seed)
    first = random.integers(500, size=200).astype(float)
    second = first + random.integers(1, 10 * spread, 200) / 10
    real = np.array([first, second.round(1), np.ceil(second) + random.integers(spread, size=200)])
    real[2, ::7] = np.nan
    schema = Schema.of(pd.DataFrame(real.T[:, ::-1], columns=["c", "b", "a"]))
    given = np.where(random.random(real.shape) < 0.3, real, np.nan)
    a, b, c = rows = drawn_apart(schema, given[::-1], seed)[::-1]
    assert np.all(a < b) and not np.any(b > c)
    np.testing.assert_array_equal(rows[~np.isnan(given)], given[~np.isnan(given)])
    assert not np.any(a % 1) and np.array_equal(b.round(1), b)
    free = np.isnan(given).all(axis=0)
    for drawn, column in zip(rows[:, free], real, strict=True):
        assert np.nanmin(column) <= np.nanmin(drawn) <= np.nanmax(drawn) <= np.nanmax(column)


def test_a_short_stay_and_the_weekday_survive_bins_of_months():
    schema = Schema.of(stays()[["arrival", "departure"]])
    given = np.full((2, 3000), np.nan)
    given[1, :500] = pd.Timestamp("2022-06-01").timestamp()
    arrival, departure = drawn_apart(schema, given) / 86_400
    assert np.isin(departure - arrival, [1, 2, 3, 4]).mean() > 0.995
    assert np.mean(pd.to_datetime(arrival[500:], unit="D").day_of_week < 5) > 0.99


def test_orders_that_go_round_in_a_circle_are_cut():
    low, nothing = np.arange(30.0) // 2, np.full(30, np.nan)
    blocks = [np.roll([low, low + 1, nothing], shift, axis=0).T for shift in range(3)]
    assert len(Schema.of(np.concatenate(blocks)).orders) == 2


@pytest.mark.parametrize(
    ("table", "types", "message"),
    [
        ({"a": range(10)}, {}, "has 10 rows, but training needs 20"),
        ({"id": range(30), "b": None}, {}, "only identifiers"),
        ({"a": [1, 2] * 15}, {"b": "number"}, "no column is called 'b'"),
        (pd.DataFrame(np.ones((30, 2)), columns=["a", "a"]), {}, "two columns are called 'a'"),
        (np.ones((30, 1001)), {}, "the limit is 1,000"),
    ],
)
def test_a_table_that_cannot_be_learnt_is_refused(table, types, message):
    with pytest.raises(InputError, match=message):
        Schema.of(table, types)
