"""The arguments of `fit` and Keras's callbacks, against answers worked out by hand."""

import signal

import keras
import numpy as np
import pytest
from keras.callbacks import BackupAndRestore, EarlyStopping, ModelCheckpoint, TerminateOnNaN

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.layers import Gaussian
from cyclekeras.training import Checkpoint, Schedule
from tests.contract.cases import X, cycle
from tests.training.test_checkpoint import Signal
from tests.training.test_model import ONES, TwoSlopes, trained

pytestmark = pytest.mark.core
QUIET = {"verbose": 0}
EAGER = {"run_eagerly": keras.backend.backend() == "tensorflow"}
FAR = np.concatenate([X, X + 50])


def latent(kind=ck.models.VAE, rate=0.01, **options):
    model = kind(Gaussian(units=2), Gaussian(units=2, scale=1.0), components=1, **options)
    model.compile(keras.optimizers.Adam(rate), **EAGER)
    return model


def start(model):
    return model.mixture.means.numpy()[0, 0]


def test_each_later_fit_goes_through_the_decay_of_the_rates_again():
    rate = Schedule([(0, 0), (0.5, 1), (1, 0)])
    model = TwoSlopes(Schedule([(0, 0), (0.25, 1)]), rates={"a": rate})
    assert trained(model, batch_size=2)[0] == pytest.approx([0.1 * 2, 0.1 * 3])
    # From the peak down, by 1, 0.75, 0.5 and 0.25; the term's weight stays at its last value.
    model.fit(ONES, batch_size=2, **QUIET)
    assert model.moved() == pytest.approx([0.1 * 4.5, 0.1 * 7], rel=1e-4)
    model.progress.assign(0.9)  # As after early stopping.
    model.fit(ONES, batch_size=2, **QUIET)
    assert model.moved() == pytest.approx([0.1 * 7, 0.1 * 11], rel=1e-4)
    assert float(model.progress) == 1


def test_a_fit_that_continues_from_its_initial_epoch_keeps_its_schedules():
    model = TwoSlopes(rates={"a": Schedule([(0, 1), (1, 0)])})
    model.progress.assign(0.5)
    moved, _ = trained(model, fit={"initial_epoch": 2, "epochs": 4}, **EAGER)
    assert moved[0] == pytest.approx(0.1 * (0.5 + 0.25))


@pytest.mark.parametrize("callback", [Checkpoint, BackupAndRestore])
def test_a_fit_after_a_resumed_one_starts_at_its_first_epoch(tmp_path, callback):
    (model := TwoSlopes()).build(ONES.shape)
    model.compile("sgd", **EAGER)
    with pytest.raises(KeyboardInterrupt):
        stop = Signal(4, signal.SIGINT)
        model.fit(ONES, epochs=6, callbacks=[callback(str(tmp_path / "c")), stop], **QUIET)
    assert (
        model.fit(ONES, epochs=6, callbacks=[callback(str(tmp_path / "c"))], **QUIET).epoch[0] > 2
    )
    assert model.fit(ONES, epochs=3, **QUIET).epoch == [0, 1, 2]


def test_sample_weights_count_as_in_keras():
    x, weights = np.array([[1], [2]], "float32"), np.array([3, 0.5], "float32")
    moved, history = trained(TwoSlopes(), data=x, fit={"sample_weight": weights})
    assert history["first"] == [(3 * 1 + 0.5 * 2) / 2]
    assert moved == pytest.approx([0.2, 0.6])


def test_rows_without_weight_teach_nothing_and_stay_out_of_the_start():
    weights, results = np.repeat([2.0, 0.0], len(X)), []
    by_class = {"y": np.repeat(["near", "far"], len(X)), "class_weight": {"near": 2, "far": 0}}
    for x, options in (
        (FAR, {"sample_weight": weights}),
        (FAR, by_class),
        (FAR * weights[:, None] / 2, {"sample_weight": weights}),
    ):
        keras.utils.set_random_seed(0)
        model = latent()
        loss = model.fit(x, shuffle=False, **options, **QUIET).history["loss"]
        results.append([*loss, *start(model), *model.encode(X).ravel()])
    np.testing.assert_allclose(results[1:], [results[0]] * 2, rtol=1e-5, atol=1e-6)
    assert results[0][0] < 20 < model.evaluate(FAR, **QUIET)[0]
    with pytest.raises(InputError, match="for each of 16 rows"):
        model.fit(X, sample_weight=-np.ones(16))


def test_held_out_rows_stay_out_of_the_start():
    model = latent()
    model.fit(FAR, validation_split=0.5, **QUIET)
    np.testing.assert_allclose(start(model), model.encode(X).mean(axis=0), atol=0.4)


def test_early_stopping_shortens_pretraining_and_then_judges_cygen_itself(tmp_path):
    model = latent(ck.models.CyGen, rate=0.0, draws=1)
    stopper = EarlyStopping(patience=2, restore_best_weights=True)
    best = ModelCheckpoint(tmp_path / "best.keras", save_best_only=True)
    options = {"epochs": 1000, "validation_data": (X,), "callbacks": [stopper, best]}
    history = model.fit(X, **options, **QUIET).history
    # It would stop after three epochs. Pretraining takes three more, and CyGen its own three.
    assert [value > 0 for value in history["compatibility"]] == [False] * 6 + [True] * 3
    for kept in model, keras.saving.load_model(tmp_path / "best.keras"):
        assert float(kept.progress) > model.pretraining


def test_early_stopping_waits_until_the_decoder_has_z():
    model, data = cycle(1)
    model.compile(keras.optimizers.SGD(0.0), **EAGER)
    stopper = EarlyStopping(patience=1)
    history = model.fit(*data, epochs=1000, validation_data=data, callbacks=[stopper], **QUIET)
    assert len(history.epoch) == 6 and float(model.progress) > model.latent_start


@pytest.mark.filterwarnings("ignore:Your input ran out of data")
def test_one_epoch_of_unknown_length_runs_both_phases():
    tf = pytest.importorskip("tensorflow")
    model = latent(ck.models.CyGen, draws=1)
    rows = tf.data.Dataset.from_tensor_slices(X).filter(lambda _: True).batch(4)
    history = model.fit(rows, shuffle=False, **QUIET).history
    assert history["kl"][0] > 0 and history["compatibility"][0] > 0


def test_a_model_saved_during_training_samples_rightly_or_refuses(tmp_path):
    model, path = latent(rate=0.3), tmp_path / "model.keras"
    for _ in "no start yet", "the start of the fit before":
        model.fit(X + 3, callbacks=[ModelCheckpoint(path)], **QUIET)
        saved = keras.saving.load_model(path)
        with pytest.raises(InputError, match=r"fit_mixture\(x\)"):
            saved.sample(1)
    with pytest.raises(InputError, match=r"fit_mixture|KERAS_BACKEND"):
        saved.export(tmp_path / "1")
    saved.fit_mixture(X + 3)
    np.testing.assert_allclose(saved.sample(9, seed=0), model.sample(9, seed=0), atol=1e-5)
    model.train_on_batch(X)
    with pytest.raises(InputError, match="fit_mixture"):
        model.sample(1)
    model.set_weights(saved.get_weights())
    np.testing.assert_allclose(saved.sample(9, seed=0), model.sample(9, seed=0), atol=1e-5)


@pytest.mark.parametrize("every", [None, 2])
def test_a_moving_average_follows_the_rates_as_keras_follows_a_learning_rate(every):
    def sgd(rate):
        return keras.optimizers.SGD(
            rate, use_ema=True, ema_momentum=0.5, ema_overwrite_frequency=every
        )

    model = TwoSlopes(rates={"a": 0.5, "b": 0.0})
    moved, _ = trained(model, sgd(0.1), data=ONES[:5], batch_size=1)
    plain = keras.Sequential([keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")])
    plain.compile(sgd(0.05), loss=lambda _, y: y)
    plain.fit(ONES[:5], ONES[:5], batch_size=1, **QUIET)
    assert moved == [pytest.approx(1 - plain.get_weights()[0].item()), 0]


@pytest.mark.parametrize(("choice", "xla"), [(False, False), ("auto", True)])
def test_xla_is_off_when_it_is_turned_off(choice, xla):
    tf = pytest.importorskip("tensorflow")
    trained(model := TwoSlopes(), jit_compile=choice)
    graph = tf.function(model.train_step).get_concrete_function(tf.constant(ONES)).graph
    assert ("_XlaMustCompile" in str(graph.as_graph_def())) == xla


def test_a_setting_that_is_changed_after_tracing_takes_effect():
    model = TwoSlopes()
    assert trained(model)[1]["loss"] == [4.0]
    model.weight = 0.0
    model.fit(ONES, **QUIET)
    assert model.moved() == pytest.approx([0.2, 0.3])


def test_terminate_on_nan_stops_quietly():
    data = np.array([[1], [np.nan], [1]], "float32")
    fit = {"shuffle": False, "callbacks": keras.callbacks.CallbackList([TerminateOnNaN()])}
    assert trained(TwoSlopes(), data=data, batch_size=1, fit=fit, **EAGER)[0] == pytest.approx(
        [0.1, 0.3]
    )


def test_a_flow_gives_fixed_codes_in_a_functional_model():
    flow, x = ck.layers.SylvesterFlow(steps=1), keras.Input((2,))
    with pytest.raises(NotImplementedError, match="`centre`"):
        flow.mean(x)
    codes = keras.Model(x, flow.centre(x)).predict(X, **QUIET)
    np.testing.assert_allclose(codes, flow(X).forward(np.zeros_like(X))[0], atol=1e-6)


def test_the_functional_form_has_the_parts_and_can_be_drawn():
    (vae := latent()).build(X.shape)
    _, x = vae.as_functional()(X)
    np.testing.assert_allclose(x, vae.decode(vae.encode(X)), atol=1e-6)
    for model in vae, cycle(1)[0]:
        boxes = [
            node.get_label() for node in keras.utils.model_to_dot(model.as_functional()).get_nodes()
        ]
        assert all(any(part.name in (box or "") for box in boxes) for part in model.parts.values())
