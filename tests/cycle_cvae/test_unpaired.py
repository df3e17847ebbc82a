import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.cycle_cvae.unpaired import UnpairedBatches

sizes = st.integers(1, 40)


@given(sizes, sizes, sizes, st.booleans())
def test_an_epoch_shows_every_row_about_equally(x_rows, y_rows, batch_size, training):
    batches = UnpairedBatches(np.arange(x_rows), np.arange(y_rows), batch_size, 0, training)
    for rows, side in zip((x_rows, y_rows), zip(*batches, strict=True), strict=True):
        counts = np.bincount(np.concatenate(side), minlength=rows)
        assert counts.min() >= max(1, counts.max() - 1)
        assert training or counts.sum() == max(x_rows, y_rows)


def test_rows_that_came_aligned_are_pulled_apart_anew_each_epoch():
    rows = np.arange(1000)
    first, second = itertools.islice(UnpairedBatches(rows, rows, 1000, 0).endless(), 2)
    assert np.abs(np.corrcoef([*first, *second]) - np.eye(4)).max() < 0.1
