import numpy as np
import pytest

from cyclekeras.backend import as_seed
from cyclekeras.cygen.objectives.occlusion import occlude


@pytest.mark.core
def test_whole_patches_are_hidden_in_the_given_share():
    kept = np.asarray(occlude(np.ones((2000, 13, 9, 3), "float32"), 0.25, as_seed(0)))
    assert kept.mean() == pytest.approx(0.75, abs=0.01)
    np.testing.assert_array_equal(kept[:, 0:12:2, 0:8:2, 0], kept[:, 1:12:2, 1:8:2, 2])
    assert kept.mean(axis=(1, 2, 3)).max() == 1
