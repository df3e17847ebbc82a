import os
import signal

import keras
import numpy as np
import pytest

from cyclekeras.errors import InputError
from cyclekeras.training import Checkpoint
from cyclekeras.training.callbacks.checkpoint import Saver
from tests.training.noisy import X, endless, flat_weights, noisy

pytestmark = pytest.mark.core


class Signal(keras.callbacks.Callback):
    def __init__(self, after, number=signal.SIGINT):
        super().__init__()
        self.after, self.number = after, number

    def on_train_batch_end(self, batch, logs=None):
        self.after -= 1
        if self.after == 0:
            os.kill(os.getpid(), self.number)


def pipeline_of_unknown_length():
    tf = pytest.importorskip("tensorflow")
    return {"x": tf.data.Dataset.from_tensor_slices(X).shuffle(22).filter(lambda _: True).batch(4)}


INPUTS = {
    "arrays": lambda: {"x": X, "batch_size": 4, "shuffle": True, "validation_data": (X,)},
    "generator": lambda: {"x": endless(), "steps_per_epoch": 6},
    "pipeline": pipeline_of_unknown_length,
}


def fit(inputs, *callbacks, epochs=3, **options):
    model = noisy(**options)
    halving = keras.callbacks.LearningRateScheduler(lambda epoch, _: 0.05 / 2**epoch)
    arguments = {"shuffle": False, "epochs": epochs, "verbose": 0} | INPUTS[inputs]()
    history = model.fit(**arguments, callbacks=[*callbacks, halving])
    return flat_weights(model), history.epoch


@pytest.mark.filterwarnings("ignore:Your input ran out of data")
@pytest.mark.parametrize(
    ("inputs", "stops", "steps_per_execution"),
    [("arrays", (8, 4), 1), ("generator", (4, 5), 2), ("pipeline", (6, 7), 1)],
)
def test_an_interrupted_fit_ends_with_the_very_same_weights(
    tmp_path, inputs, stops, steps_per_execution
):
    options = {"steps_per_execution": steps_per_execution}
    for after in stops:
        with pytest.raises(KeyboardInterrupt):
            fit(inputs, Checkpoint(tmp_path), Signal(after), **options)
    weights, epochs = fit(inputs, Checkpoint(tmp_path), **options)
    np.testing.assert_array_equal(weights, fit(inputs, **options)[0])
    assert 0 not in epochs
    assert not list(tmp_path.glob("*.keras"))


def test_sigterm_saves_first_and_another_fit_is_refused(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        fit("generator", Checkpoint(tmp_path), Signal(7, signal.SIGTERM))
    assert signal.getsignal(signal.SIGTERM) is handler
    assert int(keras.saving.load_model(tmp_path / "checkpoint.keras").optimizer.iterations) == 7
    with pytest.raises(InputError, match="another model or length"):
        fit("generator", Checkpoint(tmp_path), epochs=4)


@pytest.mark.parametrize(("saving_seconds", "saves"), [(0.01, 11), (0.5, 3)])
def test_slow_saves_are_spaced_out(tmp_path, monkeypatch, saving_seconds, saves):
    clock, saver = [0.0], Saver(tmp_path)
    monkeypatch.setattr(
        "cyclekeras.training.callbacks.checkpoint.time",
        type("Clock", (), {"monotonic": lambda: sum(clock)}),
    )
    saver.files.save = lambda model: clock.append(saving_seconds)
    tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: clock.append(1.25))
    noisy().fit(endless(), steps_per_epoch=48, shuffle=False, verbose=0, callbacks=[saver, tick])
    assert saves <= clock.count(saving_seconds) <= saves + 1


def test_a_signal_during_the_last_save_is_not_lost(tmp_path):
    saver = Saver(tmp_path)
    saver.files.save = lambda model: os.kill(os.getpid(), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        fit("generator", saver, epochs=1)


def test_a_plain_keras_model_is_refused(tmp_path):
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    with pytest.raises(TypeError, match="needs a model built on"):
        model.fit(X, X[:, 0], verbose=0, callbacks=[Checkpoint(tmp_path)])
