import json

import keras
import numpy as np
import pytest
from scipy import stats

from cyclekeras.cycle_cvae.model import CycleBase, CycleCVAE
from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array
from cyclekeras.layers import Categorical, Gaussian

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(70, 4)).astype("float32"), RNG.integers(3, size=23)
on_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="TensorFlow")


def small(kind="fixed prior", scale=1.0, **options):
    parts = Categorical(keras.layers.Dense(8, "tanh"), 3), Gaussian(units=4, scale=scale)
    if kind == "base":
        model = CycleBase(*parts, seed=0)
    else:
        prior = Gaussian(units=2) if kind == "learned prior" else None
        model = CycleCVAE(*parts, Gaussian(units=2), prior, seed=0)
    model.compile(keras.optimizers.Adam(0.02), **options)
    return model


@pytest.fixture(scope="module")
def trained():
    model = small("learned prior")
    model.fit(X, Y, epochs=3, verbose=0)
    return model


@pytest.mark.core
def test_the_plain_terms_match_scipy_on_sides_of_different_lengths():
    # With next to no noise, the drawn x' is the decoder's mean.
    model = small("base", scale=1e-4)
    terms = model.evaluate(X, np.arange(10) % 3, batch_size=32, verbose=0, return_dict=True)
    means = model.sample(np.arange(3))[:, 0]
    exact = -stats.norm(means[model.infer(X)], 1e-4).logpdf(X).sum(axis=1).mean()
    assert terms["x_cycle"] == pytest.approx(exact, rel=1e-5)
    returns = np.diag(model.predict(means, verbose=0))[np.arange(10) % 3]
    assert terms["y_cycle"] == pytest.approx(-np.log(returns).mean(), rel=1e-3)


@pytest.mark.core
def test_trains_every_part_under_xla_in_mixed_precision_with_callbacks(tmp_path):
    keras.config.set_dtype_policy("mixed_bfloat16")
    model = small("learned prior", jit_compile=True, steps_per_execution=2)
    model.build(X.shape)
    before = [np.array(weight) for weight in model.trainable_weights]
    callbacks = [
        keras.callbacks.EarlyStopping(patience=9, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
    ]
    history = model.fit(
        X, Y, 16, 5, validation_data=(X[:9], Y[:16]), callbacks=callbacks, verbose=0
    ).history
    assert {"val_kl", "val_marginal", "val_x_cycle", "val_y_cycle"} <= set(history)
    assert history["loss"][-1] < history["loss"][0]
    assert int(model.optimizer.iterations) == 25
    assert (tmp_path / "best.keras").exists()
    for old, new in zip(before, model.trainable_weights, strict=True):
        assert not np.array_equal(old, new), new.path


def test_the_decoder_ignores_z_until_it_starts():
    model = small()
    model.build(X.shape)
    before = model.decoder.head.get_weights()[0]
    model.train_on_batch(X[:23], Y)
    changed = (model.decoder.head.get_weights()[0] != before).any(axis=1)
    assert changed[:3].any()
    assert not changed[3:].any()


@on_tensorflow
def test_takes_pipelines_of_different_lengths():
    import tensorflow as tf

    rows = tf.data.Dataset.from_tensor_slices
    x, y = rows(X).batch(16), rows(Y).filter(lambda _: True).batch(4)
    model = small()
    model.fit(x, y, epochs=2, validation_data=(x, y), verbose=0)
    assert int(model.optimizer.iterations) == 2 * 6
    assert np.isfinite(model.evaluate(tf.data.Dataset.zip(x, y), verbose=0)).all()
    np.testing.assert_array_equal(model.predict(x, verbose=0).argmax(axis=1), model.infer(X))


def test_validation_split_holds_out_the_end_of_each_side():
    model = small("base")
    history = model.fit(X, Y, 7, validation_split=0.5, verbose=0).history
    assert int(model.optimizer.iterations) == 5
    held_out = model.evaluate(X[35:], Y[11:], 7, verbose=0, return_dict=True)
    assert history["val_loss"] == pytest.approx([held_out["loss"]])


def test_labels_may_be_integers_or_one_hot_and_seeds_repeat(trained):
    drawn = trained.sample(Y, 2, seed=1)
    assert drawn.shape == (23, 2, 4)
    np.testing.assert_array_equal(drawn, trained.sample(np.eye(3)[Y], 2, seed=1))
    assert not np.allclose(drawn[:, 0], drawn[:, 1])
    assert not np.allclose(drawn, trained.sample(Y, 2, seed=2))


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (X, None, "give both collections"),
        (X, Y + 1, "from 0 to 2; y has 3"),
        (X, Y / 2, "y has 0.5"),
        (X, Y[:0], "y needs rows"),
        (X[:, :3], Y, "x needs rows of shape"),
        (np.where(X > 2, np.nan, X), Y, r"x: row \d+, column \d+ is nan"),
        (X, ["cat", "dog"], "array of numbers"),
    ],
)
def test_bad_collections_are_refused(trained, x, y, cause):
    with pytest.raises(InputError, match=cause):
        trained.fit(x, y)


@pytest.mark.slow
@pytest.mark.core
def test_reloads_in_a_new_process_with_its_optimizer(trained, tmp_path, new_process):
    trained.save(tmp_path / "model.keras")
    code = """
import json, sys, keras, numpy as np, cyclekeras
model = keras.saving.load_model(sys.argv[1])
state = [np.array(variable).tolist() for variable in model.optimizer.variables]
print(json.dumps([state, model.sample([0, 1, 2], seed=0).tolist()]))
"""
    state, drawn = json.loads(new_process(code, tmp_path / "model.keras"))
    assert state == [np.array(variable).tolist() for variable in trained.optimizer.variables]
    np.testing.assert_allclose(drawn, trained.sample([0, 1, 2], seed=0), rtol=1e-5)


def test_the_plain_cycle_reloads(tmp_path):
    model = CyclePreset(width=4, latent_size=0).build(Array(X), ["a", "b", "c"])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert (type(loaded), loaded.class_names) == (CycleBase, ["a", "b", "c"])
    np.testing.assert_array_equal(loaded.sample(Y), model.sample(Y))


@on_tensorflow
def test_the_export_gives_the_same_answers(trained, tmp_path):
    import tensorflow as tf

    trained.export(tmp_path / "1")
    served = tf.saved_model.load(str(tmp_path / "1")).signatures
    x, y = tf.constant(X), served["infer"](x=tf.constant(X))["y"]
    np.testing.assert_array_equal(y, trained.infer(X))
    z = served["encode"](x=x)["z"]
    decoded = served["decode"](y=y, z=z)["x"]
    np.testing.assert_allclose(decoded, trained.decode(y, trained.encode(X)), atol=1e-5)
    drawn = [served["sample"](y=y, seed=tf.constant(seed))["x"] for seed in (1, 1, 2)]
    np.testing.assert_allclose(drawn[0], trained.sample(y, seed=1)[:, 0], atol=1e-5)
    assert np.array_equal(drawn[0], drawn[1])
    assert not np.allclose(drawn[0], drawn[2])
