import numpy as np
import pytest

import cyclekeras as ck
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.scores.evaluation import paired_scores

PRESET = ck.models.GraphTextPreset(
    width=32, reader="lstm", latent=0, learning_rate=0.01, tagger=False
)
TEXTS, GRAPHS = ck.data.unpair(ck.data.toy_corpus(100))
PAIR = {"triples": [["Zed", "owns", "Alf"]], "text": "Alf belongs to Zed."}


def test_pairs_alone_learn_both_directions_with_no_cycle():
    pairs = ck.data.toy_corpus(600)
    model = PRESET.build([], [], pairs=pairs)
    history = model.fit(pairs=pairs, epochs=8, verbose=0).history
    assert set(history) == {"loss", "paired_text", "paired_graph"}
    scores = paired_scores(model, ck.data.toy_corpus(40, seed=1))
    assert scores["triple_f1"] > 85
    assert scores["bleu"] > 35


@pytest.mark.slow
def test_a_pair_teaches_what_the_two_collections_do_not_hold():
    pairs = [PAIR, PAIR]
    model = PRESET.build(TEXTS, GRAPHS, pairs=pairs)
    history = model.fit(
        TEXTS, GRAPHS, 8, pairs=pairs, epochs=2, steps_per_epoch=100, verbose=0
    ).history
    assert {"x_cycle", "y_cycle", "paired_text", "paired_graph"} < set(history)
    assert model.predict([PAIR["triples"]]) == [PAIR["text"]]
    assert model.extract([PAIR["text"]]) == [[("Zed", "owns", "Alf")]]


def test_a_pairs_text_and_graph_number_their_entities_alike():
    model = PRESET.build([], [], pairs=[PAIR])
    [batch] = next(model.batches([], [], 1, pairs=[PAIR]))
    mentioned = pointer(batch["tokens"][batch["tokens"] < 0])
    np.testing.assert_array_equal(mentioned, [batch["objects"][0, 0], batch["subjects"][0, 0]])


def test_pairs_must_be_given_to_both_build_and_fit():
    with pytest.raises(ValueError, match="both when the model is built and when it is trained"):
        PRESET.build(TEXTS, GRAPHS).fit(TEXTS, GRAPHS, pairs=[PAIR])
