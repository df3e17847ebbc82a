import itertools

import keras
import numpy as np
import pandas as pd
import pytest

import cyclekeras as ck
from cyclekeras.errors import InputError

ROWS = pd.DataFrame(itertools.product(["a", "b"], [1, 2, 3]), columns=["kind", "size"])
COUNTS = np.array([600, 300, 100, 100, 200, 700])
TABLE = ROWS.loc[np.random.default_rng(0).permutation(ROWS.index.repeat(COUNTS))]


def shares(samples):
    return samples.value_counts(normalize=True).reindex(pd.MultiIndex.from_frame(ROWS)).to_numpy()


@pytest.fixture(scope="module")
def model():
    """With no shrinkage, so that every conditional has an exact answer."""
    model = ck.tables.TablePreset(width=16, shrinkage=0.0).build(TABLE)
    model.fit(TABLE, batch_size=200, epochs=25, verbose=0)
    return model


@pytest.mark.core
def test_samples_and_density_are_those_of_the_table(model):
    density = np.exp(model.log_density(ROWS))
    assert density.sum() == pytest.approx(1, abs=0.002)
    np.testing.assert_allclose(density, COUNTS / 2000, atol=0.02)
    np.testing.assert_allclose(shares(model.sample(20_000, 0)), density, atol=0.01)


def test_a_later_column_that_is_given_acts_on_an_earlier_one(model):
    samples = model.sample(5000, 0, given={"size": [1, 3]})
    assert samples["size"].tolist() == [1] * 5000 + [3] * 5000
    found = (samples["kind"] == "a").groupby(samples["size"]).mean()
    np.testing.assert_allclose(found, [6 / 7, 1 / 8], atol=0.05)


def test_the_gibbs_cycle_settles_on_the_same_joint(model, monkeypatch):
    monkeypatch.setattr(model, "sampler", ck.tables.TableSampler("gibbs", 10))
    np.testing.assert_allclose(shares(model.sample(10_000, 0)), COUNTS / 2000, atol=0.03)


def test_impute_guesses_once_or_draws_several_times(model):
    holed = pd.DataFrame({"size": [3, None, 1], "x": 7, "kind": [None, "b", "new"]}, list("pqr"))
    expected = pd.DataFrame({"size": [3.0, 3, 1], "x": 7, "kind": ["b", "b", "new"]}, list("pqr"))
    pd.testing.assert_frame_equal(model.impute(holed), expected)
    tables = model.impute(holed, count=2000, seed=0)
    assert tables.index.names == ["draw", None] and tables.notna().all().all()
    found = tables.xs("q", level=1)["size"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(found, [0.1, 0.2, 0.7], atol=0.05)


@pytest.mark.core
def test_a_saved_model_answers_alike(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    pd.testing.assert_frame_equal(loaded.sample(5, 3), model.sample(20_000, 3)[:5])
    np.testing.assert_allclose(loaded.predict(ROWS, verbose=0), model.encode(ROWS), atol=1e-6)
    assert loaded.steps_taken == 225


def test_training_stops_before_it_memorises_and_goes_back():
    noise = pd.DataFrame(
        np.random.default_rng(0).integers(8, size=(160, 3)).astype(str)
    ).add_prefix("c")
    model = ck.tables.TablePreset(dropout=0.0, shrinkage=0.0).build(noise)
    model.fit(noise[:60], validation_data=noise[60:], batch_size=3, epochs=20, verbose=0)
    assert model.steps_taken < 200
    # Nothing in noise can be learnt, and the last weights were at least 0.06 worse than the best.
    assert -model.log_density(noise[60:]).mean() < 3 * float(model.best.score) + 0.06


def test_what_makes_no_sense_is_refused(model):
    for call, message in {
        lambda: model.sample(1, given={"kind": "c"}): "holds 'c', which is none of a, b",
        lambda: model.sample(1, given={"colour": "a"}): "no column is called 'colour'",
        lambda: model.sample(0): "count must be positive",
        lambda: model.encode(ROWS[["kind"]]): "no column is called 'size'",
        lambda: model.log_density(ROWS[:0]): "no rows",
        lambda: model.impute({"kind": "a", "size": "big"}): "'big', which is no finite number",
        lambda: model.fit(ROWS, ROWS["kind"]): "has no y",
        lambda: ck.tables.TablePreset(dropout=1.0): "dropout must be",
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_a_column_is_a_layer_in_a_users_model(tmp_path):
    column = ck.tables.infer_column("size", TABLE["size"])
    layer = ck.tables.ColumnConditional(column, units=column.size)
    x, bins = keras.Input((2,)), keras.Input((), dtype="int32")
    keras.Model([x, bins], layer.log_prob(bins, given=x)).save(tmp_path / "mine.keras")
    loaded = keras.saving.load_model(tmp_path / "mine.keras")
    found = loaded([np.zeros((3, 2)), column.bins(column.values([1, 2, 3]))])
    np.testing.assert_allclose(np.exp(found), [0.35, 0.25, 0.4], atol=0.001)


def test_the_summary_gives_every_layer_a_shape(model):
    lines = []
    model.summary(print_fn=lambda line, **_: lines.append(line))
    assert "(None, 16)" in "".join(lines) and "?" not in "".join(lines)


def test_an_export_answers_as_the_model_does(model, tmp_path):
    tf = pytest.importorskip("tensorflow")
    model.export(tmp_path / "1", verbose=False)
    served = tf.saved_model.load(tmp_path / "1").signatures
    drawn = served["sample"](count=tf.constant(30), seed=tf.constant(5))["cells"].numpy()
    assert drawn.astype(str).tolist() == model.sample(30, 5).astype(str).to_numpy().tolist()
    answer = served["impute_batch"](cells=tf.constant([["", "3"], ["a", "big"]]))
    assert answer["cells"].numpy().tolist() == [[b"b", b"3"], [b"", b""]]
    assert answer["error"].numpy().tolist() == [b"", b"column 'size' holds no number"]
