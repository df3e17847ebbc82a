import importlib.util
import itertools
import json

import keras
import numpy as np
import pytest

import cyclekeras as ck
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair

if importlib.util.find_spec("tensorflow_gnn") is None or keras.backend.backend() != "tensorflow":
    pytest.skip("needs the extra gnn", allow_module_level=True)

import tensorflow as tf

TEXTS, GRAPHS = unpair(toy_corpus(60))

RELOAD = """
import json, os, sys
import keras, tensorflow as tf, cyclekeras as ck
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs
assert "tensorflow_gnn" not in sys.modules
model, graphs = keras.saving.load_model(sys.argv[1]), json.loads(sys.argv[2])
nodes = model.graph_encoder(encode_graphs(model.preprocessor, graphs)[0])["nodes"]
assert "TF_USE_LEGACY_KERAS" not in os.environ and tf.keras.Model is keras.Model
print(json.dumps(nodes.numpy().tolist()))
"""


def with_gat():
    with ck.layers.tfgnn_scope() as tfgnn:
        from tensorflow_gnn.models import gat_v2

        gat = gat_v2.GATv2HomGraphUpdate(
            num_heads=2, per_head_channels=4, receiver_tag=tfgnn.TARGET
        )
    preset = ck.models.GraphTextPreset(width=8, reader="lstm", heads=2, latent=0, tagger=False)
    return preset.build(TEXTS, GRAPHS, updates=[gat]), gat


def train_under_xla(model):
    model.compile(keras.optimizers.Adam(0.01), jit_compile=True)
    batch = next(model.batches(TEXTS, GRAPHS, 4))
    batches = ck.backend.as_pipeline(itertools.repeat(batch))
    history = model.fit(batches, steps_per_epoch=10, epochs=3, verbose=0, shuffle=False)
    assert model.jit_compile and history.history["x_cycle"][-1] < history.history["x_cycle"][0]


def assert_export_agrees(model, folder):
    model.export(folder)
    serve = tf.saved_model.load(str(folder)).signatures["verbalize"]
    graphs = [min(GRAPHS, key=len), max(GRAPHS, key=len)]
    served = serve(triples=tf.ragged.constant(graphs).to_tensor())["text"].numpy()
    assert [text.decode() for text in served] == model.predict(graphs)


@pytest.mark.slow
def test_a_users_gatv2_trains_under_xla_reloads_and_exports(tmp_path, new_process):
    model, gat = with_gat()
    before = gat.get_weights()
    train_under_xla(model)
    assert all(np.abs(a - b).max() > 1e-3 for a, b in zip(before, gat.get_weights(), strict=True))

    model.save(tmp_path / "model.keras")
    reloaded = json.loads(new_process(RELOAD, tmp_path / "model.keras", json.dumps(GRAPHS[:3])))
    graph = ck.data.chunks.encode_graphs(model.preprocessor, GRAPHS[:3])[0]
    np.testing.assert_allclose(reloaded, model.graph_encoder(graph)["nodes"], atol=1e-5)
    assert_export_agrees(model, tmp_path / "1")


@pytest.mark.slow
def test_the_preset_trains_under_xla_in_all_its_shapes_reloads_and_exports(tmp_path):
    preset = ck.models.GraphTextPreset(
        width=8, reader="lstm", heads=2, latent=2, graph_encoder="tfgnn"
    )
    model = preset.build(TEXTS, GRAPHS)
    model.compile(keras.optimizers.Adam(0.01), jit_compile=True)
    history = model.fit(TEXTS, GRAPHS, batch_size=4, epochs=3, steps_per_epoch=20, verbose=0)
    assert history.history["x_cycle"][-1] < history.history["x_cycle"][0]

    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    assert isinstance(reloaded.graph_encoder, ck.layers.TFGNNEncoder)
    assert reloaded.predict(GRAPHS) == model.predict(GRAPHS)
    assert_export_agrees(reloaded, tmp_path / "1")
