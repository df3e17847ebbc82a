import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.tables import DateColumn

tf = pytest.importorskip("tensorflow")
iso_dates = pytest.importorskip("cyclekeras.cygen.tables.export.iso_dates")
COLUMN = DateColumn.of("at", pd.date_range("2020-01-01", periods=20, freq="s"))


@given(st.lists(st.datetimes().map(lambda at: at.replace(microsecond=0)), min_size=1))
def test_the_graph_has_pythons_calendar(moments):
    spelt = [at.isoformat(" ") for at in moments]
    seconds = iso_dates.parse(COLUMN, tf.constant(spelt))
    assert seconds.numpy().tolist() == [
        (at - datetime.datetime(1970, 1, 1)).total_seconds() for at in moments
    ]
    assert iso_dates.spell(COLUMN, seconds).numpy().astype(str).tolist() == spelt


def test_what_is_no_date_is_not_read_as_one():
    cells = ["2023-02-29", "2024-13-01", "2024-01-01 24:00", "1.2.2024", "", "2024-02-29T10:30Z"]
    assert np.isnan(iso_dates.parse(COLUMN, tf.constant(cells))).tolist() == [True] * 5 + [False]
