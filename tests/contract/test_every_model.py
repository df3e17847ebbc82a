"""What a Keras user may do with any model or layer works, or is refused with a reason."""

import csv
import inspect

import keras
import numpy as np
import pytest
from keras import callbacks

import cyclekeras as ck
from cyclekeras.errors import InputError
from tests.contract.cases import GRAPHS, LAYERS, MODELS, TEXTS

ON_TEXT = ("GraphText", "T5GraphText", "UMT")


def public(package, base):
    members = {name: getattr(package, name) for name in package.__all__}
    return {n: m for n, m in members.items() if inspect.isclass(m) and issubclass(m, base)}


def weights_of(model):
    return np.concatenate([np.ravel(weight.numpy()) for weight in model.trainable_weights])


def test_no_public_model_or_layer_is_left_out():
    assert public(ck.models, keras.Model).keys() == {*MODELS, "RuleBased"}
    assert public(ck.layers, keras.Layer).keys() == {*LAYERS, "Conditional"}


def test_no_model_is_more_than_three_classes_below_keras():
    for model in public(ck.models, keras.Model).values():
        assert sum(issubclass(base, keras.Model) for base in model.__mro__) - 1 <= 3


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=[pytest.mark.core] * (name in ("CyGen", "CycleCVAE")))
        for name in MODELS
    ],
)
def fitted(request, tmp_path_factory):
    """After a fit with the stock callbacks. It is eager: tracing would take far longer."""
    name, folder = request.param, tmp_path_factory.mktemp("fit")
    model, data = MODELS[name](*[request.getfixturevalue("tiny_t5")] if "T5" in name else [])
    model.compile(keras.optimizers.SGD(1e-4), run_eagerly=True)
    stock = [
        callbacks.BackupAndRestore(str(folder / "backup")),
        callbacks.CSVLogger(folder / "log.csv"),
        callbacks.EarlyStopping(restore_best_weights=True),
        callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2),
        callbacks.ModelCheckpoint(folder / "best.keras", save_best_only=True),
        callbacks.ReduceLROnPlateau(),
        callbacks.TerminateOnNaN(),
    ]
    history = model.fit(*data, batch_size=4, callbacks=stock, validation_split=0.5, verbose=0)
    return model, data, history.history, folder


def test_fit_validates_and_serves_the_stock_callbacks(fitted):
    model, data, history, folder = fitted
    terms = ["loss", *model.term_names]
    assert set(history) == {*terms, *(f"val_{term}" for term in terms), "learning_rate"}
    assert history["learning_rate"] == pytest.approx([5e-5])
    (logged,) = csv.DictReader((folder / "log.csv").read_text().splitlines())
    assert float(logged["val_loss"]) == pytest.approx(history["val_loss"][0])
    held_out = [side[len(side) // 2 :] for side in data]
    scores = model.evaluate(*held_out, batch_size=4, verbose=0, return_dict=True)
    assert scores == pytest.approx({term: history[f"val_{term}"][0] for term in terms}, rel=1e-4)


def test_a_loaded_model_predicts_alike_and_learns_again(fitted):
    model, data, _, folder = fitted
    loaded = keras.saving.load_model(folder / "best.keras")
    assert type(loaded) is type(model)
    rows = data[1][:1] if type(model).__name__ in ON_TEXT else data[0]
    np.testing.assert_array_equal(loaded.predict_on_batch(rows), model.predict(rows, verbose=0))
    before = weights_of(loaded)
    loaded.compile(keras.optimizers.Adam(1e-2), run_eagerly=True)
    loaded.progress.assign(1.0)
    assert np.isfinite(loaded.train_on_batch(*(side[:2] for side in data))).all()
    # Adam's first step is its rate, here times that of the part which learns fastest.
    starts = [float(rate(rate.decay_start)) for rate in loaded.rates.values()]
    assert np.abs(weights_of(loaded) - before).max() == pytest.approx(1e-2 * max(starts), rel=0.01)
    assert max(starts) == 1


def test_summary_gives_every_layer_a_shape(fitted):
    lines = []
    fitted[0].summary(print_fn=lambda line, **_: lines.append(line), line_length=150)
    assert "(None" in "".join(lines) and "?" not in "".join(lines)


def test_what_has_no_meaning_is_refused(fitted):
    model, data, *_ = fitted
    for option in {"loss": "mse"}, {"weighted_metrics": ["mae"]}, {"loss_weights": {"kl": 2}}:
        with pytest.raises(ValueError, match="its own loss and metrics"):
            model.compile("adam", **option)
    if len(data) == 1:
        refused = {
            "class_weight needs": {"class_weight": {0: 2}},
            "would ignore y": {"y": data[0][:, 0]},
        }
    else:
        refused = {"weights have no": {"sample_weight": np.ones(2)}, "shuffled": {"shuffle": False}}
        refused["class weights have no"] = {"class_weight": {0: 2}}
    for cause, option in refused.items():
        with pytest.raises(InputError, match=cause):
            model.fit(*data, **option)
    with pytest.raises(TypeError, match="epoch"):
        model.fit(*data, epoch=2)


def test_the_baseline_that_learns_nothing_says_so():
    with pytest.raises(InputError, match="learns nothing"):
        ck.models.RuleBased().fit(TEXTS, GRAPHS)
    with pytest.raises(InputError, match="takes no `steps`"):
        ck.models.RuleBased().predict(GRAPHS, steps=1)


@keras.saving.register_keras_serializable("tests")
class Holder(keras.Model):
    def __init__(self, layer, **kwargs):
        super().__init__(**kwargs)
        self.layer = (
            keras.saving.deserialize_keras_object(layer) if isinstance(layer, dict) else layer
        )
        self.built = True

    def get_config(self):
        return {"layer": keras.saving.serialize_keras_object(self.layer)}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_comes_back_from_a_users_model_frozen_and_in_its_precision(name, request, tmp_path):
    make, use = LAYERS[name]
    folder = [request.getfixturevalue("tiny_t5")] if "T5" in name else []
    layer = make(*folder, dtype="mixed_bfloat16")
    expected = keras.ops.cast(use(layer), "float32")
    layer.trainable = False
    Holder(layer).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras").layer
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(keras.ops.cast(use(loaded), "float32"), expected)
    assert (loaded.name, loaded.dtype_policy) == (layer.name, layer.dtype_policy)
    assert (loaded.trainable_weights, loaded.count_params()) == ([], layer.count_params())
    with pytest.raises(ValueError, match="nonsense"):
        make(*folder, nonsense=1)
