import numpy as np
import pytest

from cyclekeras.cycle_cvae.digit_tiles.data import digit_tiles, labelled_digit_tiles
from cyclekeras.cycle_cvae.digit_tiles.scores import read_tiles, score_digit_tiles

TILES = labelled_digit_tiles()
BY_DIGIT = TILES.pictures.reshape(10, 9, -1)


def test_the_ninety_pictures_differ_and_read_back():
    assert len(np.unique(digit_tiles()[0], axis=0)) == 90
    np.testing.assert_array_equal(read_tiles(TILES.pictures), [TILES.digits, TILES.positions])


def test_a_border_must_be_single_whole_and_alone():
    two, blurred = BY_DIGIT[0, :2].max(axis=0), BY_DIGIT[0].mean(axis=0)
    broken, speckled = BY_DIGIT[0, 0].copy(), BY_DIGIT[0, 0].copy()
    broken[0], speckled[28] = 0, 1
    assert read_tiles(np.stack([two, blurred, broken, speckled]))[1].tolist() == [-1] * 4


def test_a_relabelling_is_free_but_a_merge_is_not():
    scores = score_digit_tiles(9 - TILES.digits, TILES.digits, BY_DIGIT[::-1])
    assert list(scores.values()) == [1, 1, 1, 9, 9]
    merged = score_digit_tiles(np.minimum(TILES.digits, 8), TILES.digits, BY_DIGIT)
    assert merged["digit_accuracy"] == pytest.approx(0.9)
