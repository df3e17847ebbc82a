import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.errors import InputError
from cyclekeras.tables import NumberColumn, infer_column

RANDOM = np.random.default_rng(0)
DAYS = pd.Series(pd.date_range("2023-01-01", periods=60, freq="7D"))
MINUTES = DAYS + pd.to_timedelta(np.arange(60) * 17, "min")


def drawn(column, count=2000):
    random, counts = np.random.default_rng(1), np.array(column.counts, float)
    counts[column.other] = 0
    bins = random.choice(column.size, count, p=counts / counts.sum())
    return bins, column.draw(bins, random.random(count))


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("a", RANDOM.integers(9, size=60), "integer"),
        ("a", RANDOM.normal(size=60).round(3), "decimal, in steps of 0.001"),
        ("a", RANDOM.normal(size=60).round(2).astype("float32"), "decimal, in steps of 0.01"),
        ("a", RANDOM.integers(99, size=60).astype(str), "integer"),
        ("a", RANDOM.integers(1.6e9, 1.7e9, 60), "integer"),
        ("a", [True, False] * 30, "boolean"),
        ("a", ["Yes", "No"] * 30, "boolean"),
        ("a", ["02134", "10115", "None"] * 20, "category, 3 kept"),
        ("a", ["1-2", "3-5", "May"] * 20, "category, 3 kept"),
        ("a", DAYS, "date"),
        ("a", MINUTES, "date and time"),
        ("a", np.arange(60), "identifier"),
        ("a", RANDOM.integers(10**9, 10**10, 60), "identifier"),
        ("a", [f"k{n}" for n in range(60)], "identifier"),
        ("a", [f"p{n % 6}@example.org" for n in range(60)], "identifier"),
        ("customerId", np.arange(1000) % 150, "identifier"),
        ("store_id", np.arange(60) % 3, "category, 3 kept"),
        ("paid", np.arange(60) % 3, "integer"),
        ("a", [f"said thing {n}" for n in range(60)], "text"),
        ("a", [None] * 60, "empty"),
        ("a", [None] * 57 + [1.5, 2.5, 7.0], "empty"),
    ],
)
def test_types_are_inferred(name, cells, expected):
    assert infer_column(name, cells).description.replace(", or", ";").split(";")[0] == expected


@pytest.mark.parametrize(
    "cells",
    [
        *(
            MINUTES.dt.strftime(spelling)
            for spelling in [
                *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y"),
                *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+02:00", "%m/%d/%Y %I:%M %p", "%H:%M"),
            ]
        ),
        MINUTES.map(lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:{t.minute:02}"),
        MINUTES.dt.strftime("%Y-%m-%d %H:%M:%S.050"),
        MINUTES,
        MINUTES.dt.tz_localize("Asia/Tokyo"),
        MINUTES.dt.date,
        MINUTES.dt.time,
        MINUTES - DAYS,
        pd.Series(np.arange(60) % 7, dtype="uint8"),
        pd.Series([1, None, 3] * 20, dtype="Int64"),
        pd.Series([True, None, False] * 20, dtype="boolean"),
        pd.Series(["a", "b", None] * 20, dtype="category"),
    ],
    ids=lambda cells: str(cells[1]),
)
def test_cells_come_back_in_their_dtype_and_format(cells):
    column = infer_column("a", cells)
    pd.testing.assert_series_equal(column.cells(column.values(cells)), cells.rename("a"))
    values = drawn(column, 50)[1]
    np.testing.assert_array_equal(column.values(column.cells(values)), values)


def test_a_date_is_its_seconds_since_1970():
    column = infer_column("a", DAYS.dt.strftime("%d/%m/%Y"))
    expected = datetime.datetime(2023, 2, 1, tzinfo=datetime.UTC).timestamp()
    np.testing.assert_array_equal(
        column.values(["01/02/2023", "2023-02-01", "NA"]), [expected, expected, np.nan]
    )


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["01/02/2024", "03/04/2024"] * 9, None, r"row 1: .* may come first.*%d/%m/%Y"),
        ([*DAYS.dt.strftime("%F"), "2023-02-30"], None, "row 61: column 'a' holds '2023-02-30'"),
        ([*map(str, range(50)), "1O"], None, "row 51: column 'a' holds '1O', among numbers"),
        ([1.5] * 20 + [np.inf], None, "row 21: .* no finite number"),
        (["x"] * 20, "number", "row 1: .* no finite number"),
        (["x"] * 20, "date", "holds no dates"),
        (["x"] * 20, "colour", "cannot be of type 'colour'"),
    ],
)
def test_doubtful_cells_are_named(cells, kind, message):
    with pytest.raises(InputError, match=message):
        infer_column("a", cells, kind)


@given(
    st.integers(0, 10**6),
    st.integers(10, 400),
    st.sampled_from([0, 1, 2, 5]),
    st.sampled_from([0, 0.5, 0.95]),
    st.sampled_from([0.1, 1, 3]),
)
def test_numbers_keep_their_range_and_precision_and_no_lone_value(seed, rows, places, zeros, skew):
    random = np.random.default_rng(seed)
    cells = np.round(50 * random.lognormal(0, skew, rows) * (random.random(rows) >= zeros), places)
    column = NumberColumn.of("a", cells)
    bins, values = drawn(column)
    assert np.sort(cells)[2] <= values.min() <= values.max() <= np.sort(cells)[-3]
    np.testing.assert_array_equal(values.round(places), values)
    np.testing.assert_array_equal(column.bins(values), bins)
    assert all(np.sum(cells == column.of_ticks(tick)) >= 5 for tick, _ in column.spikes)
    assert all(start % 1 == end % 1 == 0.5 and rows >= 5 for start, end, rows in column.spreads)
    assert np.all(np.mod(column.edges, 1) == 0.5)


def test_spikes_keep_their_shares_and_the_rest_its_shape():
    cells = np.r_[np.zeros(3000), np.full(200, 1902), RANDOM.lognormal(7, 1, 1800).round()]
    values = drawn(NumberColumn.of("a", cells), 50_000)[1]
    assert [np.mean(values == 0), np.mean(values == 1902)] == pytest.approx([0.6, 0.04], abs=0.005)
    shares = [0.65, 0.75, 0.85, 0.95]
    np.testing.assert_allclose(np.quantile(values, shares), np.quantile(cells, shares), rtol=0.05)


def test_the_share_of_a_value_is_how_often_its_bin_draws_it():
    column = NumberColumn.of("a", np.r_[RANDOM.integers(300, size=400), [7] * 9])
    place = column.bins(np.array([7.0]))[0]
    values = column.draw(np.full(100_000, place), (np.arange(100_000) + 0.5) / 100_000)
    distinct, counts = np.unique(values, return_counts=True)
    np.testing.assert_allclose(np.exp(column.log_share(distinct)), counts / 100_000, rtol=0.1)
    assert np.all(np.diff(column.log_share(np.array([400.0, 1e4, 1e300]))) < 0)


def test_rare_categories_are_neither_kept_nor_drawn():
    column = infer_column("a", ["oak"] * 30 + ["elm"] * 5 + ["yew"] * 4)
    assert "yew" not in json.dumps(column.get_config())
    assert set(column.cells(drawn(column)[1])) == {"oak", "elm"}
    assert column.values(["OAK", "yew"]).tolist() == [0, column.other]
