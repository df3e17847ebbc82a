import importlib.util
import json
import sys

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.tfgnn.graph_tensors import read_graph_tensors
from cyclekeras.graph_text.tfgnn.update import TFGNNUpdate

if importlib.util.find_spec("tensorflow_gnn") is None or keras.backend.backend() != "tensorflow":
    pytest.skip("needs the extra gnn", allow_module_level=True)

import tensorflow as tf
import tf_keras

with ck.layers.tfgnn_scope() as tfgnn:
    from tensorflow_gnn.models import gat_v2, gcn, graph_sage, mt_albis

WIDTH = 8
TEXTS, GRAPHS = unpair(toy_corpus(40))
VOCABULARY = build_vocabulary(TEXTS, GRAPHS)
SIZES = VOCABULARY.size, 2 + len(VOCABULARY.relations), WIDTH
TO_TARGET = {"receiver_tag": tfgnn.TARGET}


def features(graphs):
    return encode_graphs(Preprocessor(VOCABULARY), graphs)[0]


def gat(**options):
    options = {"units": WIDTH, "message_dim": WIDTH, "num_heads": 2} | TO_TARGET | options
    with ck.layers.tfgnn_scope():
        return gat_v2.GATv2MPNNGraphUpdate(**options)


@pytest.fixture(scope="module")
def twins():
    dense, sparse = ck.layers.GraphEncoder(*SIZES), ck.layers.TFGNNEncoder(*SIZES)
    sparse.set_weights(dense.get_weights())
    return dense, sparse


names, relations = st.sampled_from("ABCDE"), st.sampled_from([*VOCABULARY.relations[:2], "new"])
graphs = st.lists(st.tuples(names, relations, names), min_size=1, max_size=6, unique=True)


@given(st.lists(graphs, min_size=1, max_size=3))
def test_edges_give_what_the_dense_matrix_gives(twins, batch):
    expected, found = (encoder(features(batch)) for encoder in twins)
    real = expected["real"].numpy()
    np.testing.assert_allclose(found.pop("nodes")[real], expected.pop("nodes")[real], atol=1e-5)
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values)


def test_no_tensor_is_quadratic_in_the_nodes(twins):
    def largest(encoder, triples):
        graph = features([[(f"n{i}", "new", f"n{i + 1}") for i in range(triples)]])
        traced = tf.function(lambda: encoder(graph)).get_concrete_function().graph
        return max(
            x.shape.num_elements() or 0 for op in traced.get_operations() for x in op.outputs
        )

    dense, sparse = (largest(encoder, 1000) / largest(encoder, 100) for encoder in twins)
    assert sparse < 11 and dense > 90


class Probe(keras.Model):
    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def call(self, graph):
        return self.encoder(graph)["nodes"][:, -1]


def test_gradients_under_xla_match_the_dense_ones_as_shapes_vary(twins):
    batches = [(features(GRAPHS[i : 2 * i]), np.eye(WIDTH, dtype="float32")[:i]) for i in (1, 4)]
    trained = []
    for encoder, xla in zip(twins, (False, True), strict=True):
        model = Probe(type(encoder).from_config(encoder.get_config()))
        model.encoder.set_weights(encoder.get_weights())
        model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=xla, run_eagerly=not xla)
        model.fit(ck.backend.as_pipeline(batches, varying=True), verbose=0, shuffle=False)
        trained.append(model.get_weights())
    for dense, sparse in zip(*trained, strict=True):
        np.testing.assert_allclose(sparse, dense, atol=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gat_v2.GATv2HomGraphUpdate(num_heads=2, per_head_channels=4, **TO_TARGET),
        lambda: gcn.GCNHomGraphUpdate(units=WIDTH, **TO_TARGET),
        lambda: graph_sage.GraphSAGEGraphUpdate(units=WIDTH, hidden_units=4, **TO_TARGET),
        lambda: mt_albis.MtAlbisGraphUpdate(units=WIDTH, message_dim=4, **TO_TARGET),
    ],
    ids=["GATv2", "GCN", "GraphSAGE", "MtAlbis"],
)
def test_stock_models_are_rebuilt_whole_and_ignore_the_rest_of_the_batch(make):
    with ck.layers.tfgnn_scope():
        encoder = ck.layers.TFGNNEncoder(*SIZES, updates=[make()])
    rebuilt = ck.layers.TFGNNEncoder.from_config(json.loads(json.dumps(encoder.get_config())))
    rebuilt.set_weights(encoder.get_weights())
    by_size = sorted(GRAPHS, key=len)
    alone = encoder(features(by_size[:1]))["nodes"][0]
    among = rebuilt(features([by_size[-1], by_size[0]]))
    np.testing.assert_allclose(among["nodes"][1][among["real"][1]], alone, atol=1e-5)


def test_dropout_and_penalties_of_a_users_layer_count():
    layer = gat(l2_regularization=0.5, state_dropout_rate=0.5)
    encoder = ck.layers.TFGNNEncoder(*SIZES, updates=[layer], dtype="mixed_bfloat16")
    calm, again, noisy = (encoder(features(GRAPHS), training=t)["nodes"] for t in (0, 0, 1))
    assert np.array_equal(calm, again) and not np.array_equal(calm, noisy)
    kernels = [w.numpy() for w in layer.weights if "kernel" in w.name]
    np.testing.assert_allclose(encoder.losses, [sum(np.sum(k**2) for k in kernels) / 2], 1e-4)


def pools_to_context():
    layers = tfgnn.keras.layers
    dense = tf_keras.layers.Dense(WIDTH)
    mean = layers.ContextUpdate({"nodes": layers.Pool(tfgnn.CONTEXT, "mean")}, last_input())
    read = layers.NodeSetUpdate(
        {}, layers.NextStateFromConcat(dense), context_input_feature=tfgnn.HIDDEN_STATE
    )
    rounds = [layers.GraphUpdate(context=mean), layers.GraphUpdate(node_sets={"nodes": read})]
    return Chain(rounds)


def last_input():
    return tfgnn.keras.layers.NextStateFromConcat(tf_keras.layers.Dense(2))


class Chain(tf_keras.layers.Layer):
    def __init__(self, rounds):
        super().__init__()
        self.rounds = rounds

    def call(self, graph):
        graph = graph.replace_features(context={tfgnn.HIDDEN_STATE: tf.zeros((1, 1))})
        for update in self.rounds:
            graph = update(graph)
        return graph


def transforming(*sublayers):
    layers = tfgnn.keras.layers
    state = layers.NextStateFromConcat(tf_keras.Sequential(list(sublayers)))
    return layers.GraphUpdate(node_sets={"nodes": layers.NodeSetUpdate({}, state)})


def sharing():
    layers, dense = tfgnn.keras.layers, tf_keras.layers.Dense(WIDTH)
    heard = {"edges": layers.SimpleConv(dense, receiver_feature=None)}
    update = layers.NodeSetUpdate(heard, layers.NextStateFromConcat(dense), node_input_feature=[])
    return layers.GraphUpdate(node_sets={"nodes": update})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [gat(units=4)], "4 features, not 8"),
        (lambda: [gat()] * 2, "one layer twice"),
        (lambda: [keras.layers.Dense(WIDTH)], "Expected a TF-GNN layer"),
        (lambda: [pools_to_context()], "padding among them"),
        (lambda: [transforming(tf_keras.layers.Lambda(lambda x: x))], "cannot be loaded safely"),
        (lambda: [sharing()], "one sublayer in two places"),
    ],
)
def test_a_layer_that_would_go_wrong_is_refused_before_training(make, message):
    with ck.layers.tfgnn_scope(), pytest.raises((ValueError, TypeError), match=message):
        ck.layers.TFGNNEncoder(*SIZES, updates=make())


def test_a_saved_layer_cannot_name_modules_to_import():
    config = TFGNNUpdate(gat(), WIDTH).get_config()
    recipe = config["update"].replace('"keras.layers"', '"no_such_module"')
    recipe = recipe.replace('"modules": [', '"modules": ["no_such_module", ')
    assert recipe.count("no_such_module") > 1
    assert len(TFGNNUpdate.from_config(config | {"update": recipe}).adopted) == 7


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_gnn", None)
    with pytest.raises(ImportError, match=r"pip install .*\[gnn\]"):
        ck.layers.TFGNNEncoder(*SIZES)
    assert tf.keras.layers.Dense is keras.layers.Dense


def people(names, years, born, knows):
    def edges(source, target, pairs, **features):
        ends = np.array(pairs, "int32").reshape(-1, 2).T
        adjacency = tfgnn.Adjacency.from_indices((source, ends[0]), (target, ends[1]))
        return tfgnn.EdgeSet.from_fields(sizes=[len(pairs)], adjacency=adjacency, features=features)

    def nodes(values):
        return tfgnn.NodeSet.from_fields(sizes=[len(values)], features={"name": values})

    labels = tf.constant([label for *_, label in knows], tf.string)
    return tfgnn.GraphTensor.from_pieces(
        node_sets={"person": nodes(tf.constant(names)), "year": nodes(tf.constant(years))},
        edge_sets={
            "birthYear": edges("person", "year", born),
            "ties": edges("person", "person", [pair[:2] for pair in knows], relation=labels),
        },
    )


def test_graph_tensor_data_sets_are_read_batched_or_not():
    tensors = [
        people(["Zoë", "Bo"], [1980], [(1, 0)], [(0, 1, "spouse"), (1, 0, "mentor")]),
        people(["Al"], [1901, 1902], [(0, 1)], []),
    ]
    expected = [
        (("Bo", "birthYear", "1980"), ("Zoë", "spouse", "Bo"), ("Bo", "mentor", "Zoë")),
        (("Al", "birthYear", "1902"),),
    ]
    spec = tensors[0].spec.relax(num_nodes=True, num_edges=True)
    records = [tfgnn.write_example(tensor).SerializeToString() for tensor in tensors]
    dataset = tf.data.Dataset.from_tensor_slices(records)
    dataset = dataset.map(lambda record: tfgnn.parse_single_example(spec, record))
    assert read_graph_tensors(tensors) == read_graph_tensors(dataset.batch(2)) == expected
    with pytest.raises(InputError, match=r"person has no feature 'id', only \['name'\]"):
        read_graph_tensors(dataset, name="id")
    with pytest.raises(InputError, match="graph 2: an entity or relation has an empty name"):
        read_graph_tensors([tensors[0], people([""], [1], [(0, 0)], [])])
