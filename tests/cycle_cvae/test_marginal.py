import numpy as np
import pytest
from keras import ops
from scipy import stats
from scipy.spatial.distance import cdist, pdist

from cyclekeras.backend import tfd
from cyclekeras.cycle_cvae.marginal import energy_distance, marginal_gap

pytestmark = pytest.mark.core


@pytest.mark.parametrize("power", [1.0, 0.25])
def test_energy_distance_matches_scipy_even_far_from_the_origin(power):
    rng = np.random.default_rng(0)
    a, b = rng.normal(1000, 1, (50, 3)), rng.normal(1001, 2, (70, 3))
    exact = 2 * np.mean(cdist(a, b) ** power) - sum(np.mean(pdist(s) ** power) for s in (a, b))
    found = energy_distance(*(ops.convert_to_tensor(s, "float32") for s in (a, b)), power)
    assert float(found) == pytest.approx(exact, rel=1e-3)


def test_labels_are_compared_by_their_frequencies_alone():
    real = ops.one_hot(np.array([0, 0, 0, 1]), 2)

    def gap(probabilities):
        predicted = tfd.OneHotCategorical(
            probs=np.array(probabilities, "float32"), dtype=np.float32
        )
        return float(marginal_gap(predicted, real))

    assert gap([[0.75, 0.25]]) == pytest.approx(0, abs=1e-6)
    assert gap([[0.9, 0.1], [0.1, 0.9]]) == pytest.approx(stats.entropy([3, 1], [1, 1]), rel=1e-4)
