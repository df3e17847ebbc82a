"""Pairs, and the choice between starts."""

import dataclasses

import keras
import numpy as np
import pytest

from cyclekeras.cycle_cvae.pairs import read_pairs
from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array
from cyclekeras.io.options import NO_OPTIONS

SIZE = np.random.default_rng(0).beta(5, 2, (600, 1))
LENGTHS, WEIGHTS = SIZE * [1, 0.8] + np.random.default_rng(1).normal(0, 0.01, (600, 2)), SIZE**3
X, Y = Array(LENGTHS[:300], ["length", "width"]), Array(WEIGHTS[300:], ["weight"])


def small(x, y, **settings):
    model = CyclePreset(width=16, latent_size=0, **settings).build(x, y)
    model.compile(keras.optimizers.Adam(0.02), steps_per_execution=10)
    return model


@pytest.mark.parametrize("sign", [None, -1])
def test_without_pairs_a_mirror_image_is_reported_and_with_them_it_is_ruled_out(sign):
    model = small(X, Y, pair_weight=5.0 * bool(sign))
    # Pairs that ask for the falling mapping, which nothing else in the data would suggest.
    pairs = sign and (np.sort(X.values, axis=0)[::30], np.sort(Y.values, axis=0)[::-30])
    mapping = model.choose_start(X.values, Y.values, pairs, starts=2, steps=90, batch_size=64)
    correlation = np.corrcoef(model.infer(LENGTHS).T, WEIGHTS.T)[0, 1]
    assert (model.steps_taken, float(model.progress)) == (0, 0)
    if sign:
        assert mapping["settled"] and correlation < -0.8
        assert model.fit(X.values, Y.values, pairs=pairs, verbose=0).history["pairs"][0] != 0
    else:
        assert not mapping["settled"] and mapping["least_agreement"] < -0.8
        with pytest.raises(InputError, match="pair_weight"):
            model.fit(X.values, Y.values, pairs=(X.values, Y.values))


@pytest.mark.core
def test_marked_patterns_get_the_labels_that_their_frequencies_settle(tmp_path):
    random = np.random.default_rng(0)
    kinds, labels = random.choice(3, (2, 600), p=[0.6, 0.1, 0.3])
    marks = np.repeat(np.eye(4), 8, axis=1)[random.integers(4, size=600)]
    x = np.maximum((random.random((3, 32)) < 0.4)[kinds], marks * (np.arange(32) % 2))
    model = small(Array(x), ["a", "b", "c"])
    assert model.choose_start(x, labels, starts=3, steps=60)["settled"]
    np.testing.assert_array_equal(model.infer(x), kinds)
    model.save(tmp_path / "model.keras")
    assert keras.saving.load_model(tmp_path / "model.keras", compile=False).mapping["starts"] == 3


def test_batches_keep_each_pair_together():
    model = CyclePreset(width=2, pair_weight=1.0).build(X, Y)
    batch = model.batches(X.values, Y.values, 8, pairs=(LENGTHS[:3], 2 * LENGTHS[:3, :1]))[0]
    np.testing.assert_allclose(batch["paired_y"], 2 * batch["paired_x"][:, :1])
    assert len(np.unique(batch["paired_y"])) == 3 and len(batch["paired_y"]) == 8
    with pytest.raises(InputError, match="3 rows of x but 2 of y"):
        model.batches(X.values, Y.values, pairs=(LENGTHS[:3], WEIGHTS[:2]))


def test_pairs_are_read_by_name_by_place_and_from_arrays(tmp_path):
    def read(name, text, x=X, y=Y):
        if text:
            (tmp_path / name).write_text(text)
        return [side.tolist() for side in read_pairs(str(tmp_path / name), x, y, NO_OPTIONS)]

    assert read("a.csv", "weight,width,id,length\n3,2,9,1\n") == [[[1, 2]], [[3]]]
    assert read("b.csv", "1,2,3\n4,5,6\n", Array(X.values)) == [[[1, 2], [4, 5]], [[3], [6]]]
    assert read("c.csv", "kind,length,width\noak,1,2\n", y=["elm", "oak"]) == [[[1, 2]], [1]]
    np.savez(tmp_path / "d.npz", x=[[1, 2]], y=[7.0])
    assert read("d.npz", None) == [[[1, 2]], [[7]]]
    assert read("d.npz", None, y=["3", "7"]) == [[[1, 2]], [1]]
    for name, text, y, cause in [
        ("e.csv", "length,width\n1,2\n", ["elm", "oak"], "2 columns of x and 1 of y"),
        ("c.csv", None, ["ash", "elm"], "'oak' is not one of the labels"),
        ("a.csv", None, dataclasses.replace(Y, columns=["mass"]), "no column is called 'mass'"),
        ("none.csv", None, Y, "no such file"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(name, text, y=y)
