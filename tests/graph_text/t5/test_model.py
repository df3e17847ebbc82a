import json

import numpy as np
import pytest

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Text, entities_of
from cyclekeras.graph_text.preprocessing.bucketing import encode_texts
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.preprocessor import pointer
from cyclekeras.graph_text.preprocessing.vocabulary import END
from cyclekeras.graph_text.scores.evaluation import paired_scores, variations
from cyclekeras.graph_text.t5.tokenizer import SubwordVocabulary

TEXTS, GRAPHS = ck.data.unpair(ck.data.toy_corpus(1500), halves=True)
HELD_OUT = ck.data.toy_corpus(40, seed=1)
ODD_GRAPHS = [[["Żółta_Łódź", "cargo", "北京"]], [], [["</s>", "hullColour", "<extra_id_0>"]]]
ODD_NAMES = [[["Ｍ２_ﬁsh", "cargo", "\ufffd (1.0)."]]]


@pytest.fixture(scope="module")
def model(tiny_t5):
    rates = {"learning_rate": 6e-3, "t5_rate": 6e-3, "kl_weight": 0.01}
    preset = ck.models.T5Preset(
        width=48, reader="lstm", latent=4, tagger=False, t5=tiny_t5, **rates
    )
    warm_up = preset.build(TEXTS, GRAPHS)
    warm_up.fit(TEXTS, GRAPHS, epochs=6, verbose=0)
    model = preset.take_over(warm_up, TEXTS)
    model.fit(TEXTS, GRAPHS, epochs=8, verbose=0)
    return model


def test_learns_to_write_inside_the_cycle(model):
    scores = paired_scores(model, HELD_OUT)
    assert scores["bleu"] > 35
    assert scores["triple_f1"] > 85


def test_z_changes_the_wording_and_not_the_facts(model):
    graphs = [entry.graph for entry in HELD_OUT]
    assert variations(model, graphs) > 1.5
    drawn = [texts[1] for texts in model.verbalize(graphs, 2, distinct=False)]
    found = model.extract([Text(t, entities_of(g)) for t, g in zip(drawn, graphs, strict=True)])
    assert ck.metrics.triple_f1(found, graphs) > 80


def test_names_that_t5_cannot_spell_come_out_intact(model):
    foreign, empty, marks = model.predict(ODD_GRAPHS)
    assert "Żółta Łódź" in foreign and "北京" in foreign
    assert empty == ""
    assert "</s>" in marks and "<extra id 0>" in marks


def test_a_name_is_copied_and_a_reworded_one_spelt_out(model):
    text = Text("ms ada was built in Port Sarkas.", ("MS_Ada", "Port_Sarka"))
    [tokens] = encode_texts(model.preprocessor, [text], training=True)[0]["subwords"]
    spellings = ["", "", "", *model.pieces.spellings]
    marks = {pointer(0): "[copy 0]", pointer(3): "[reword 1]", END: "[end]"}
    shown = "".join(marks.get(token) or spellings[token] for token in tokens)
    assert shown == "[copy 0] was built in[reword 1] Port Sarkas.[end]"


def test_subwords_turn_back_into_the_readers_words(model):
    features, _ = encode_texts(model.preprocessor, TEXTS[:20], training=True)
    marks = np.where(features["subwords"] < 0, pointer(pointer(features["subwords"]) // 2), 0)
    words = np.array(model.cycles(model)._as_words(marks + np.maximum(features["subwords"], 0)))
    assert [row[row != 0].tolist() for row in words] == [
        row[row != 0].tolist() for row in features["tokens"]
    ]


def test_a_token_that_spans_two_words_gives_the_readers_both():
    import keras_hub

    texts = [Text("Ann (and Bo).", ("Ann", "Bo"))] * 9
    vocabulary = build_vocabulary(texts, [(("Ann", "and", "Bo"),)])
    subwords = SubwordVocabulary([" (", "and", ")", ".", ")."], [-1.0] * 5)
    writer = ck.layers.T5Writer(ck.layers.T5(keras_hub.models.T5Backbone(8, 1, 1, 2, 2)), range(8))
    readers = ck.models.GraphTextPreset(
        width=8, reader="lstm", latent=0, tagger=False
    ).for_vocabulary(vocabulary)
    model = ck.models.T5GraphText(
        readers.vocabulary,
        subwords,
        decoder=writer,
        classifier=readers.classifier,
        memory=readers.memory,
    )
    features, _ = encode_texts(model.preprocessor, texts[:1], training=True)
    assert features["subwords"].tolist() == [[pointer(0), 3, 4, pointer(2), 7, END]]
    words = model.cycles(model)._as_words(
        np.array([[pointer(0), 3, 4, pointer(1), 7, END, 0]], "int32")
    )
    np.testing.assert_array_equal(words, features["tokens"])


@pytest.mark.slow
def test_reloaded_and_exported_models_write_the_same(model, tmp_path, new_process):
    graphs = ODD_GRAPHS + ODD_NAMES + [entry.graph for entry in HELD_OUT[:8]]
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "1")
    code = """
import json, sys, tensorflow as tf
graphs = json.loads(sys.argv[2])
triples = tf.constant([graph + [[""] * 3] * (3 - len(graph)) for graph in graphs])
served = tf.saved_model.load(sys.argv[1] + "/1").signatures["verbalize"](triples=triples)["text"]
import cyclekeras, keras
assert "keras_hub" not in sys.modules
model = keras.saving.load_model(sys.argv[1] + "/model.keras")
print(json.dumps([[text.decode() for text in served.numpy()], model.predict(graphs)]))
"""
    alone = [model.predict([graph])[0] for graph in graphs]
    assert json.loads(new_process(code, tmp_path, json.dumps(graphs))) == [alone, alone]


def test_a_language_that_t5_cannot_spell_is_refused(tiny_t5):
    with pytest.raises(InputError, match="cannot spell"):
        ck.models.T5Preset(t5=tiny_t5).check(["Анна родилась в Москве."])
