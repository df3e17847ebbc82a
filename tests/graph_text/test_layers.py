import keras
import numpy as np
import pytest
from keras import ops
from scipy.special import log_expit

import cyclekeras as ck
from cyclekeras import backend
from cyclekeras.graph_text import token_ops as middle
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.graph_text.networks.lstm import lstm_sweep
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs, encode_texts
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor, pointer
from cyclekeras.graph_text.preprocessing.string_ops import pad_to
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.reading.relation_classifier import GraphDistribution

pytestmark = pytest.mark.core
RNG = np.random.default_rng(0)
ENTRIES = toy_corpus(40)
VOCABULARY = build_vocabulary(*unpair(ENTRIES))
CODEC = Preprocessor(VOCABULARY)
GRAPH = encode_graphs(CODEC, [entry.graph for entry in ENTRIES[:6]])[0]
TEXT = encode_texts(CODEC, [entry.texts[0] for entry in ENTRIES[:6]])[0]


def numpy(values):
    return keras.tree.map_structure(ops.convert_to_numpy, values)


def run(function, layers, *inputs, **options):
    return numpy(backend.compiled(function, *layers, **options)(*inputs))


def test_bilstm_matches_keras_on_padded_rows():
    inputs = RNG.normal(size=(3, 5, 8)).astype("float32")
    real = np.arange(5) < np.array([[5], [2], [1]])
    ours = ck.layers.BiLSTM(8)
    stock = keras.layers.Bidirectional(keras.layers.LSTM(4, return_sequences=True))
    stock.build(inputs.shape)
    sides = zip(ours.drives, ours.kernels, strict=True)
    stock.set_weights([w.numpy() for d, kernel in sides for w in (d.kernel, kernel, d.bias)])
    expected = numpy(stock(inputs, mask=ops.convert_to_tensor(real)))
    np.testing.assert_allclose(numpy(ours(inputs, real))[real], expected[real], atol=1e-5)


@pytest.mark.parametrize("reverse", [False, True])
def test_lstm_gradient_matches_autodiff(reverse):
    inputs = [RNG.normal(size=shape).astype("float32") for shape in [(5, 3, 16), (4, 16)]]

    def gradients(training):
        loss = backend.grad(lambda both: ops.sin(lstm_sweep(*both, reverse, training)))
        return run(loss, [], inputs)

    for ours, automatic in zip(gradients(True), gradients(False), strict=True):
        np.testing.assert_allclose(ours, automatic, atol=1e-5)


def triples(logits):
    pairs = ~np.eye(3, dtype=bool)[None]
    return GraphDistribution(*map(ops.convert_to_tensor, (logits, pairs, np.ones(2, "float32"))))


def test_triples_score_as_independent_answers():
    logits = RNG.normal(size=(1, 3, 3, 2)).astype("float32")
    graph = {"subjects": [[0, 0, 2, 0]], "relations": [[2, 3, 3, 0]], "objects": [[1, 1, 0, 0]]}
    sign = -np.ones((3, 3, 2))
    sign[0, 1, :] = sign[2, 0, 1] = 1
    expected = log_expit(sign * logits[0])[~np.eye(3, dtype=bool)].sum()
    found = triples(logits).log_prob({k: np.array(v, "int32") for k, v in graph.items()})
    assert float(found[0]) == pytest.approx(expected, rel=1e-5)


def test_mode_allows_two_relations_on_a_pair_and_leaves_no_entity_out():
    logits = np.full((1, 3, 3, 2), -5, "float32")
    logits[0, 0, 1], logits[0, 2, 1, 0], logits[0, 2, 2] = (1, 2), -1, 9
    mode = numpy(triples(logits).mode())
    found = np.stack([mode[part][0] for part in ("subjects", "relations", "objects")], axis=1)
    assert found[found[:, 1] > 0].tolist() == [[0, 3, 1], [0, 2, 1], [2, 2, 1]]


def writer():
    size = VOCABULARY.size
    return ck.layers.GraphEncoder(size, 12, 16), ck.layers.TextDecoder(size, 16, words_per_node=3)


def test_search_scores_equal_teacher_forcing_and_name_every_entity():
    encoder, decoder = writer()
    # Likely enough to end by itself, too unlikely to have that wish passed on to a due node.
    decoder.word_scores.bias.assign(1.0 * (np.arange(decoder.words) == END))

    def both(graph):
        wordings = decoder(encoder(graph))
        found = wordings.search(beams=3)
        return found, wordings.log_prob({"tokens": found.tokens[:, 0]})

    (tokens, scores), log_prob = run(both, [encoder, decoder], GRAPH)
    np.testing.assert_allclose(scores[:, 0] * (tokens[:, 0] != 0).sum(1), log_prob, rtol=1e-3)
    for beams, words in zip(tokens, GRAPH["entity_words"], strict=True):
        for row in beams:
            assert {END, *pointer(words[:, 0].nonzero()[0])} <= set(row)


def test_padding_changes_nothing():
    encoder, decoder = writer()
    classifier = ck.layers.RelationClassifier(ck.layers.TextEncoder(VOCABULARY.size, 16), [1] * 8)

    def scores(text, graph):
        return decoder(encoder(graph)).log_prob(text), classifier(text).log_prob(graph)

    def padded(features):
        return {k: pad_to(v, (len(v), *np.add(v.shape[1:], 2))) for k, v in features.items()}

    layers = [encoder, decoder, classifier]
    expected = run(scores, layers, TEXT, GRAPH)
    found = run(scores, layers, padded(TEXT), padded(GRAPH), jit_compile=True)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_graph_encoder_sees_the_direction_of_an_edge():
    encoder, _ = writer()
    turned = GRAPH | {"subjects": GRAPH["objects"], "objects": GRAPH["subjects"]}
    there, back = run(
        lambda *both: [encoder(g)["nodes"][:, 0] for g in both], [encoder], GRAPH, turned
    )
    assert (np.abs(there - back).max(axis=1) > 1e-2).all()


def test_relations_are_pointed_at_and_spelt_out_again():
    words = np.array([[[20, 0], [20, 21], [0, 0]]], "int32")
    graph = {"entity_words": np.ones((1, 2, 1), "int32"), "relation_words": words}
    tokens = np.array([[-1, 20, 21, -2, 21, 20, END, 0]], "int32")
    pointed = run(middle.point_at_relations, [], tokens, graph)
    assert pointed.tolist() == [[-1, pointer(3), -2, 21, pointer(2), END, 0, 0]]
    assert run(middle.spell_out_relations, [], pointed, graph).tolist() == tokens.tolist()


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_layers_work_and_reload_in_a_functional_model(policy, tmp_path):
    keras.config.set_dtype_policy(policy)
    graph = {k: keras.Input((None,) * (v.ndim - 1), dtype="int32") for k, v in GRAPH.items()}
    text = {k: keras.Input((None,) * (v.ndim - 1), dtype="int32") for k, v in TEXT.items()}
    root = ck.layers.GraphEncoder(VOCABULARY.size, 12, 8, depth=1)(graph)["nodes"][:, -1]
    summary = ck.layers.TextEncoder(VOCABULARY.size, 8, depth=1)(text)["summary"]
    model = keras.Model([graph, text], ck.layers.Bernoulli(units=1).mean((root, summary)))
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    outputs = [m.predict([GRAPH, TEXT], verbose=0) for m in (model, reloaded)]
    assert outputs[0].shape == (6, 1)
    np.testing.assert_array_equal(*outputs)


@pytest.mark.parametrize(("runner_up", "relations"), [(-2, [3, 2]), (-6, [3])])
def test_an_entity_mentioned_twice_gets_a_plausible_second_triple(runner_up, relations):
    logits = np.full((1, 3, 3, 2), -9, "float32")
    logits[0, 0, 1], logits[0, 0, 2] = (runner_up, 3), (-1, 2)
    mode = numpy(triples(logits).mode(twice=np.array([[False, True, False]])))
    stated = mode["relations"] > 0
    assert mode["relations"][stated & (mode["objects"] == 1)].tolist() == relations
    assert mode["relations"][stated & (mode["objects"] == 2)].tolist() == [3]
