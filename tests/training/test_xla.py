import keras
import pytest

import cyclekeras as ck
from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.cygen.preset import MODELS, LatentPreset
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.io.arrays import Array
from tests.training.cluster import python
from tests.training.noisy import X, noisy

tf = pytest.importorskip("tensorflow")

COUNTED = """
import json, keras, numpy as np, cyclekeras as ck
from cyclekeras.io.arrays import Array
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.cygen.preset import LatentPreset

x = np.random.default_rng(0).normal(size=(50, 3))
model, data = {}
model.compile("adam", jit_compile=True)
model.fit(*data, batch_size=8, epochs=6, verbose=0)
"""


def pretend_gpu(monkeypatch):
    """Only the choice is tested here: nothing is run on the device."""
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: [gpu])


def test_every_preset_chooses_xla_on_a_gpu(monkeypatch):
    pretend_gpu(monkeypatch)
    models = [LatentPreset().build(kind, Array(X)) for kind in MODELS]
    models.append(CyclePreset().build(Array(X), ["a", "b"]))
    models.append(
        ck.models.GraphTextPreset(width=8, reader="lstm", heads=1).build(*unpair(toy_corpus(9)))
    )
    assert [model.name for model in models if not model.jit_compile] == []


def test_a_model_from_a_cpu_and_one_under_a_strategy_choose_xla_too(monkeypatch, tmp_path):
    (model := noisy()).build(X.shape)
    model.optimizer.build(model.trainable_variables)
    model.save(tmp_path / "model.keras")
    pretend_gpu(monkeypatch)
    assert keras.saving.load_model(tmp_path / "model.keras").jit_compile
    with tf.distribute.OneDeviceStrategy("CPU:0").scope():
        assert noisy().jit_compile


@pytest.mark.parametrize(
    ("setup", "compilations"),
    [
        # Two phases, each with a full batch and a last short one.
        ("LatentPreset(flow_steps=0, draws=1, components=1).build('dae', Array(x)), [x]", 4),
        pytest.param(
            "CyclePreset(width=4).build(Array(x), 'ab'), [x, np.arange(9) % 2]",
            1,
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "ck.models.GraphTextPreset(8, 1, reader='lstm')"
            ".build(*(d := unpair(toy_corpus(60)))), d",
            4,
            marks=pytest.mark.slow,
        ),
    ],
    ids=["dae", "cycle-cvae", "graph-text"],
)
def test_xla_compiles_a_bounded_number_of_times(tmp_path, setup, compilations):
    """Counts the programs that XLA itself reports."""
    with python("-c", COUNTED.format(setup), XLA_FLAGS=f"--xla_dump_to={tmp_path}") as process:
        process.result()
    assert 1 <= len(list(tmp_path.glob("*.before_optimizations.txt"))) <= compilations
