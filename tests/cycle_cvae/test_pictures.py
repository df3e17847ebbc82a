import dataclasses

import keras
import numpy as np
import pytest

from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.io.arrays import Array

RANDOM = np.random.default_rng(0)
# No two are alike, so a network can only keep their content by passing it on.
GREY = (RANDOM.random((600, 4, 4, 1)) < 0.3) * RANDOM.uniform(0.6, 1, (600, 4, 4, 1))
COLOURED = GREY * np.array([[1, 0.2, 0.2], [0.2, 0.2, 1]])[RANDOM.integers(2, size=600), None, None]


def correlation(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


def test_pictures_keep_their_content_and_get_their_colour_from_z(tmp_path):
    x, y = Array(COLOURED[:250]), Array(GREY[250:500])
    preset = dataclasses.replace(CyclePreset.for_data(x, y), width=8, batch_size=25)
    model = preset.build(x, y)
    model.fit(x.values, np.tile(y.values, (30, 1, 1, 1)), preset.batch_size, verbose=0)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras", compile=False)
    grey, drawn = model.infer(COLOURED[500:]), model.sample(GREY[500:], count=20, seed=0)
    assert np.abs(grey - GREY[500:]).mean() < 0.05
    assert correlation(drawn[:, 0].max(axis=-1), GREY[500:]) > 0.9
    assert drawn.min() >= 0 and drawn.max() <= 1
    red = np.sum(drawn[..., 0] - drawn[..., 2], axis=(2, 3)) > 0
    assert np.mean(red.any(axis=1) & ~red.all(axis=1)) > 0.9


@pytest.mark.core
def test_pictures_of_another_size_and_range_start_as_each_others_negative():
    x = Array(255 - 255 * GREY[:250].repeat(2, axis=1).repeat(2, axis=2))
    y = Array(GREY[250:500, ..., 0])
    model = CyclePreset.for_data(x, y).build(x, y)
    model.compile(run_eagerly=True)
    assert np.abs(model.infer(x.values) - GREY[:250, ..., 0]).mean() < 0.03


def test_dense_networks_keep_the_grey_levels_of_y():
    model = CyclePreset(width=2).build(Array(np.arange(6.0)[:, None]), Array(GREY))
    model.compile(run_eagerly=True)
    assert not np.isin(model.infer([[0.0], [5.0]]), (0, 1)).any()
