import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.errors import InputError
from cyclekeras.graph_text.baselines import serial_graphs
from cyclekeras.graph_text.baselines.rule_based import RuleBased
from cyclekeras.graph_text.baselines.umt import UMT
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import load_webnlg, unpair
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.scores.evaluation import paired_scores
from cyclekeras.metrics import challenge_bleu

TEXTS, GRAPHS = unpair(toy_corpus(600), halves=True)
HELD_OUT = toy_corpus(40, seed=1)


@pytest.mark.core
def test_rule_based_writes_triples_in_order_and_reloads(tmp_path):
    RuleBased().save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    graph = [["Al_Bean", "birthPlace", '"New York"'], ["Al_Bean", "age", 86]]
    text = "Al Bean birth place New York and Al Bean age 86"
    assert model.verbalize([graph, []], 2) == [[text, text], ["", ""]]
    with pytest.raises(InputError, match="baseline"):
        model.export(tmp_path / "1")


@pytest.mark.real_data
def test_rule_based_scores_its_known_bleu():
    entries = load_webnlg("test")
    outputs = RuleBased().predict([entry.graph for entry in entries])
    references = [[text.text for text in entry.texts] for entry in entries]
    assert challenge_bleu(outputs, references) == pytest.approx(25.8, abs=0.05)


def test_serialised_graphs_parse_back_in_any_order():
    vocabulary = serial_graphs.for_serial_graphs(build_vocabulary(TEXTS[:20], GRAPHS))
    preprocessor = Preprocessor(vocabulary)
    features, nodes = encode_graphs(preprocessor, GRAPHS)
    rows = serial_graphs.serialize(features, np.random.default_rng(0))["tokens"]
    relations = serial_graphs.relations_by_words(preprocessor, vocabulary)
    parsed = [
        tuple((names[s], r, names[o]) for s, r, o in serial_graphs.parse(row, relations))
        for row, names in zip(rows, nodes.strings[nodes.index], strict=True)
    ]
    spelt = [tuple((s.replace("_", " "), r, o.replace("_", " ")) for s, r, o in g) for g in GRAPHS]
    assert [*map(sorted, parsed)] == [*map(sorted, spelt)] and parsed != spelt


def test_malformed_triples_are_dropped():
    end = serial_graphs.SEPARATOR
    tokens = [-1, 20, end, 20, -2, end, -1, 21, -2, end, -1, end, -2, 20, -1, END, 0]
    assert serial_graphs.parse(np.array(tokens), {(20,): "r"}) == [(1, "r", 0)]


@given(st.integers(0, 1000), st.integers(0, 12))
def test_noise_keeps_some_of_the_tokens_and_one_end(seed, length):
    tokens = np.array([[*range(20, 20 + length), END, 0, 0]])
    noisy = serial_graphs.corrupt(tokens, np.random.default_rng(seed))[0]
    *kept, last = np.trim_zeros(noisy, "b")
    assert last == END and len(set(kept)) == len(kept) and set(kept) <= set(tokens[0, :length])


def test_umt_learns_both_directions_and_reloads(tmp_path):
    model = UMT.for_corpus(TEXTS, GRAPHS, width=32)
    model.optimizer.learning_rate = 0.015
    model.fit(TEXTS, GRAPHS, batch_size=16, steps_per_epoch=400, verbose=0)
    scores = paired_scores(model, HELD_OUT)
    assert scores["bleu"] > 40 and scores["triple_f1"] > 50

    model.save(tmp_path / "model.keras")
    graphs = [[], *(entry.graph for entry in HELD_OUT)]
    texts = keras.saving.load_model(tmp_path / "model.keras").predict(graphs)
    assert texts == model.predict(graphs) and texts[0] == ""
    assert model.extract(["", "Nothing known."]) == [[], []]
