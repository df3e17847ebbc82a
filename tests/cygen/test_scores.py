import urllib.error

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from cyclekeras.cygen.scores.frechet import Features, fid, frechet_distance, inception_features
from cyclekeras.cygen.scores.latent_accuracy import latent_accuracy
from cyclekeras.cygen.scores.two_sample import mode_shares, nearest_neighbour_accuracy
from cyclekeras.errors import InputError

A, B = np.random.default_rng(0).normal(size=(2, 2000, 3))


def test_the_two_sample_score_tells_alike_apart_and_copied():
    assert nearest_neighbour_accuracy(A, B) == pytest.approx(0.5, abs=0.03)
    assert nearest_neighbour_accuracy(A + 100, B) == 1
    assert nearest_neighbour_accuracy(B, B) == 0
    assert nearest_neighbour_accuracy(A > 0, B > 0) == pytest.approx(0.5, abs=0.03)


def test_mode_shares_count_missing_modes_too():
    shares = mode_shares(np.array([[0.1], [0.2], [0.3], [9]]), np.c_[[0, 5, 10]], list("abc"))
    assert shares == {"a": 0.75, "b": 0, "c": 0.25}


def test_latent_accuracy_is_held_out_and_not_linear():
    a, b = A[:400, :2], B[:400, :2]
    assert latent_accuracy(a, a.prod(1) > 0, b, b.prod(1) > 0) > 0.9
    assert latent_accuracy(a, A[:400, 2] > 0, b, B[:400, 2] > 0) < 0.6


@given(st.integers(0, 999), st.integers(1, 5))
def test_the_frechet_distance_matches_the_matrix_root(seed, size):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, 30, size)) @ random.normal(size=(2, size, size))
    first, second = (np.atleast_2d(np.cov(x.T)) for x in (a, b))
    spread = np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + spread
    assert frechet_distance(a, b) == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_fid_names_its_features():
    images = A.reshape(-1, 1, 1, 3).astype("float32")
    pixels = Features("pixels", keras.Sequential([keras.Input((1, 1, 3)), keras.layers.Flatten()]))
    assert fid(images + 2, images, pixels) == {
        "distance": pytest.approx(12, 1e-4),
        "features": "pixels",
    }


def test_inception_takes_grey_images_of_any_size():
    name, network = inception_features((8, 8, 1), weights=None)
    assert (name, network.output_shape) == ("InceptionV3 (untrained)", (None, 2048))


def test_offline_inception_names_the_cause_and_another_choice(monkeypatch, tmp_path):
    def offline(*_):
        raise urllib.error.URLError(OSError(-3, "Temporary failure in name resolution"))

    monkeypatch.setattr("keras.src.utils.file_utils.urlretrieve", offline)
    monkeypatch.setattr("keras.src.backend.config._KERAS_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"Inception's weights.*name resolution.*=classifier"):
        fid(np.zeros((2, 8, 8, 1)), np.zeros((2, 8, 8, 1)))
