import json
import random

import keras
import pytest

import cyclekeras as ck
from cyclekeras.errors import InputError
from cyclekeras.graph_text import growth
from cyclekeras.graph_text.corpus import MAX_TEXT_CHARACTERS, Entry, Text, entities_of
from cyclekeras.graph_text.datasets.toy_corpus import _RELATIONS, toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.graph_text.inputs import Collections
from cyclekeras.graph_text.scores.evaluation import paired_scores, unpaired_scores, variations


def with_two_relations_on_a_pair(entries):
    return [e for e in entries if len({(s, o) for s, _, o in e.graph}) < len(e.graph)]


# The corpus alone has too few such graphs for a short run to learn them.
ENTRIES = toy_corpus(1500) + with_two_relations_on_a_pair(toy_corpus(6000, seed=2))
TEXTS, GRAPHS = unpair(ENTRIES, halves=True)
HELD_OUT = toy_corpus(60, seed=1)
ODD_GRAPHS = [
    [["Żółta_Łódź", "hullColour", "red"]],
    [],
    [["MS_Ada", "builtIn", "Port_Oak"], ["MS_Ada", "homePort", "Port_Oak"]],
    [["</s>", "cargo", "<ENT_0>"], ["北京", "capital", "北京"]],
]
ODD_TEXTS = [
    Text(""),
    Text("."),
    Text("MS Ada was launched on October 7th, 1963.", ("1963-10-07", "MS_Ada")),
    Text("ŻÓŁTA Lodz carries 2,702\u00a0crates of 茶.", ("2702.0", "Żółta_Łódź", "茶", "absent")),
    Text(f"{GRAPHS[0][0][0]} has {GRAPHS[0][0][2]}.".replace("_", " ")),
    Text("MS Quuxly was launched in 1777."),
]


@pytest.fixture(scope="module")
def model():
    model = ck.models.GraphTextPreset(width=48, reader="lstm", latent=4, learning_rate=6e-3).build(
        TEXTS, GRAPHS
    )
    model.fit(TEXTS, GRAPHS, epochs=16, validation_data=unpair(HELD_OUT), verbose=0)
    return model


def test_learns_both_directions_from_disjoint_halves(model):
    scores = paired_scores(model, HELD_OUT)
    assert scores["triple_f1"] > 90
    assert scores["bleu"] > 40
    assert scores["entity_coverage"] == 100


def test_validation_reports_the_terms_that_evaluate_gives(model):
    history = model.history.history
    assert history["val_x_cycle"][-1] < history["val_x_cycle"][0] / 2
    terms = model.evaluate(*unpair(HELD_OUT), return_dict=True, verbose=0)
    assert set(terms) == {"loss", "x_cycle", "kl", "y_cycle", "tagger"}
    assert terms == pytest.approx({name: history[f"val_{name}"][-1] for name in terms}, rel=1e-4)


def test_z_changes_the_wording_and_not_the_facts(model):
    graphs = [entry.graph for entry in HELD_OUT]
    assert variations(model, graphs) > 1.5
    written = model.verbalize(graphs, variations=3)
    plain = model.verbalize(graphs, variations=3, distinct=False)
    assert sum(len(set(texts)) for texts in written) > sum(len(set(texts)) for texts in plain)
    found = model.extract(
        [Text(t[1], entities_of(g)) for t, g in zip(written, graphs, strict=True)]
    )
    assert ck.metrics.triple_f1(found, graphs) > 85


def test_odd_graphs_get_answers_in_order(model):
    unseen, empty, doubled, marks = (texts[0] for texts in model.verbalize(ODD_GRAPHS))
    assert all(words in unseen for words in ("Żółta Łódź", "hull colour", "red"))
    assert empty == ""
    assert "MS Ada" in doubled
    assert all(name in marks for name in ("</s>", "北京"))


def test_odd_texts_get_answers_in_order(model):
    empty, nameless, _, _, _, new = model.extract(ODD_TEXTS)
    # No training text has a whole date, so this one is read with little confidence.
    dated = model.extract(ODD_TEXTS, threshold=0)[2]
    assert empty == nameless == []
    assert [(s, o) for s, _, o in dated] == [("MS_Ada", "1963-10-07")]
    [unlisted] = model.with_entities(ODD_TEXTS[4:5])
    assert set(unlisted.entities) == set(entities_of(GRAPHS[0][:1]))
    assert new == [("MS Quuxly", "launchYear", "1777")]


def test_the_words_decide_and_not_what_the_graphs_say_of_the_names(model):
    built = sorted({(s, o) for graph in GRAPHS for s, r, o in graph if r == "builtIn"})[:40]
    texts = [f"{ship} has its home port in {port}.".replace("_", " ") for ship, port in built]
    assert ck.metrics.triple_f1(model.extract(texts), [[(s, "homePort", o)] for s, o in built]) > 90


@pytest.mark.parametrize(
    "form",
    ["{} was not built in {}.", "{} never has its home port in {}.", "Ask {} about {} soon."],
)
def test_a_denial_or_a_mere_mention_gives_nothing_even_where_the_graphs_have_the_fact(model, form):
    built = sorted({(s, o) for graph in GRAPHS for s, r, o in graph if r == "builtIn"})[:40]
    found = model.extract([form.format(*names).replace("_", " ") for names in built])
    assert sum(map(bool, found)) <= 4


def test_several_topics_and_a_pronoun_keep_their_own_facts(model):
    text = "MS Ada was built in Port Oak. It carries tea. MS Bea was launched in 1931."
    assert {tuple(triple) for triple in model.extract([text])[0]} == {
        ("MS Ada", "builtIn", "Port Oak"),
        ("MS Ada", "cargo", "tea"),
        ("MS Bea", "launchYear", "1931"),
    }


def test_a_relation_that_training_never_saw_is_found_by_its_name(model):
    texts = [Text(f"The {r} of MS Ada is Bo.", ("MS_Ada", "Bo")) for r in ("captain", "owner")]
    found = model.extract(texts, relations=["owner", "captain", "cargo"])
    assert found == [[("MS_Ada", r, "Bo")] for r in ("captain", "owner")]


def test_the_score_without_pairs_tells_a_trained_reader_from_an_untrained_one(model):
    untrained = ck.models.GraphTextPreset(8, 1, reader="lstm").build(TEXTS[:200], GRAPHS)
    trained, chance = (
        ck.metrics.name_agreement(m, TEXTS[:200], GRAPHS) for m in (model, untrained)
    )
    assert trained > 60 and chance < 10
    assert ck.metrics.name_agreement(model, TEXTS[:200], [[("a", "cargo", "b")]]) is None


def test_raw_texts_give_known_names_as_the_graphs_spell_them_and_new_ones_as_written(model):
    known = {name for graph in GRAPHS for name in entities_of(graph)}
    found = model.with_entities([entry.texts[0].text for entry in HELD_OUT])
    expected = [
        {name if name in known else name.replace("_", " ") for name in entities_of(entry.graph)}
        for entry in HELD_OUT
    ]
    assert any(names - known for names in expected)
    right = [set(text.entities) == names for text, names in zip(found, expected, strict=True)]
    assert sum(right) > 0.8 * len(right)


def test_round_trips_show_a_dropped_and_an_invented_fact(model):
    launched, cargo = ("MS_Ada", "launchYear", "1931"), ("MS_Ada", "cargo", "tea")
    both = "MS Ada was launched in 1931. MS Ada carries tea."
    whole, short, long = model.round_trips(
        [[launched, cargo], [launched, cargo], [launched]], [both, both[:28], both]
    )
    assert whole == (both, 1.0, [], [])
    assert (short[2:], long[2:]) == (([cargo], []), ([], [cargo]))
    assert max(short.faithfulness, long.faithfulness) < 0.5


def test_a_graph_far_larger_than_any_in_training_becomes_sentences_of_the_corpus(model):
    graph = [triple for entry in toy_corpus(70, seed=3) for triple in entry.graph]
    [text] = model.predict([random.Random(0).sample(graph, len(graph))])
    stated = [
        (s, r, o)
        for s, r, o in set(graph)
        for sentence in text.split(".")
        if s.replace("_", " ") in sentence
        if any(form.format(o).replace("_", " ") in sentence for form in _RELATIONS[r][2])
    ]
    assert len(set(stated)) > 0.9 * len(set(graph)) > 100


def test_a_trained_model_learns_a_new_relation_and_keeps_the_old(model, tmp_path):
    def rivals(count, seed):
        ships = sorted({s for e in toy_corpus(400, seed) for s, _, _ in e.graph if "MS" in s})
        for pair in (random.Random(n).sample(ships, 2) for n in range(count)):
            text = Text("{} is a bitter rival to {}.".format(*pair).replace("_", " "), tuple(pair))
            yield Entry(((pair[0], "rival", pair[1]),), (text,))

    model.save(tmp_path / "model.keras")
    further = keras.saving.load_model(tmp_path / "model.keras")
    old = [entry.graph for entry in HELD_OUT]
    texts, graphs = unpair([*rivals(400, seed=4)], halves=True)
    growth.go_on(further, Collections.of(texts + TEXTS, graphs + GRAPHS))
    assert further.vocabulary.spoken > model.vocabulary.spoken
    assert further.verbalize(old, check=False) == model.verbalize(old, check=False)

    further = keras.saving.load_model(tmp_path / "model.keras")
    further.fit(texts, graphs, epochs=6, verbose=0)
    further.save(tmp_path / "further.keras")
    further = keras.saving.load_model(tmp_path / "further.keras")
    new, kept = (paired_scores(further, entries) for entries in ([*rivals(20, 5)], HELD_OUT))
    assert new["bleu"] > 90 and new["triple_f1"] > 90
    assert kept["bleu"] > 40 and kept["triple_f1"] > 85


def test_ranking_puts_the_most_faithful_text_first(model):
    graphs = [(), *(entry.graph for entry in HELD_OUT)]
    plain = model.round_trips(graphs, model.predict(graphs))
    for trips, unranked in zip(model.rank(graphs, 3), plain, strict=True):
        scores = [trip.faithfulness for trip in trips]
        assert scores == sorted(scores, reverse=True)
        assert scores[0] >= unranked.faithfulness
        assert len({trip.text for trip in trips}) == len(trips) <= 3


def test_two_relations_on_one_pair_are_extracted(model):
    entries = with_two_relations_on_a_pair(toy_corpus(1000, seed=1))
    found = model.extract([entry.texts[0] for entry in entries])
    whole = [set(e.graph) <= set(triples) for e, triples in zip(entries, found, strict=True)]
    assert sum(whole) > 0.4 * len(whole)


def test_answers_do_not_depend_on_the_batch(model):
    graphs = [entry.graph for entry in HELD_OUT[:10]]
    alone = [model.verbalize([graph], variations=2, seed=5)[0] for graph in graphs]
    assert model.verbalize(graphs, variations=2, seed=5) == alone


def test_reloads_in_a_new_process_with_its_optimizer(model, tmp_path, new_process):
    model.save(tmp_path / "model.keras")
    code = """
import json, sys, cyclekeras, keras
model = keras.saving.load_model(sys.argv[1])
slots = [float(abs(v.numpy()).sum()) for v in model.optimizer.variables]
print(json.dumps([model.verbalize(json.loads(sys.argv[2]), 2), slots]))
"""
    texts, slots = json.loads(new_process(code, tmp_path / "model.keras", json.dumps(ODD_GRAPHS)))
    assert texts == model.verbalize(ODD_GRAPHS, 2)
    assert slots == [float(abs(v.numpy()).sum()) for v in model.optimizer.variables]


def test_saved_model_gives_the_librarys_strings(model, tmp_path, new_process):
    model.export(tmp_path / "1", include_names=True)
    graphs = ODD_GRAPHS + [entry.graph for entry in HELD_OUT]
    graphs.append([triple for entry in HELD_OUT[:6] for triple in entry.graph])
    texts = ODD_TEXTS + [entry.texts[0] for entry in HELD_OUT]
    request = {
        "triples": [[*graph, *[[""] * 3] * (18 - len(graph))] for graph in graphs],
        "text": [text.text for text in texts],
        "entities": [[*text.entities, *[""] * (4 - len(text.entities))] for text in texts],
        "rows": [*map(json.dumps, graphs)],
    }
    code = """
import json, sys, tensorflow as tf
served = tf.saved_model.load(sys.argv[1]).signatures
request = {name: tf.constant(value) for name, value in json.loads(sys.argv[2]).items()}
triples, text, entities, rows = request.values()
draws = tf.range(len(rows)) % 2
answers = [
    served["serving_default"](triples=triples)["text"],
    served["vary"](triples=triples, variation=tf.constant(1), seed=tf.constant(7))["text"],
    served["vary_batch"](triples=rows, variation=draws, seed=7 * draws)["text"],
    served["extract"](text=text, entities=entities)["triples"],
    served["extract"](text=text[:2], entities=entities[:2, :0])["triples"],
]
try:
    served["extract"](text=text[:1], entities=tf.constant([["x" * 301]]))
except tf.errors.InvalidArgumentError as error:
    refusal = error.message
assert "cyclekeras" not in sys.modules
print(json.dumps([x.numpy().tolist() for x in answers] + [refusal], default=bytes.decode))
"""
    best, varied, by_row, found, nothing, refusal = json.loads(
        new_process(code, tmp_path / "1", json.dumps(request))
    )
    expected = model.verbalize(graphs, 2, seed=7, distinct=False)
    assert [list(pair) for pair in zip(best, varied, strict=True)] == expected
    assert by_row == [texts[row % 2] for row, texts in enumerate(expected)] != best
    assert [[tuple(t) for t in row if t[1]] for row in found] == model.extract(texts)
    assert nothing == [[["", "", ""]]] * 2
    assert "the limit is 300 characters" in refusal


@(pytest.mark.core if keras.backend.backend() == "jax" else pytest.mark.slow)
def test_plain_cycle_trains_under_xla_in_mixed_precision(monkeypatch):
    # Each shape compiles for most of a minute. test_xla.py trains on all of them.
    monkeypatch.setattr("cyclekeras.graph_text.model._XLA_SHAPES", 1)
    preset = ck.models.GraphTextPreset(
        16, reader="lstm", latent=0, learning_rate=0.01, dtype="mixed_bfloat16"
    )
    model = preset.build(TEXTS[:200], GRAPHS[:90])
    model.least_probability = 0.0
    model.compile(keras.optimizers.Adam(0.01), jit_compile=True, steps_per_execution=5)
    history = model.fit(TEXTS[:200], GRAPHS[:90], 8, epochs=4, verbose=0).history
    assert set(history) == {"loss", "x_cycle", "y_cycle", "tagger"}
    assert history["x_cycle"][-1] < 0.6 * history["x_cycle"][0]
    assert "hull colour" in model.predict(ODD_GRAPHS[:1])[0]
    assert model.extract(ODD_TEXTS[:3])[2]


def test_a_new_least_probability_takes_effect_at_once(model):
    text = Text("MS Ada, tea, Port Oak, 1931.", ("MS_Ada", "tea", "Port_Oak", "1931", "salt"))
    try:
        model.least_probability = 1 - 1e-9
        assert model.extract([text]) == [[]]
        model.least_probability = 0.0
        assert entities_of(model.extract([text])[0]) == tuple(sorted(text.entities[:4]))
    finally:
        model.least_probability = 0.5


def test_a_models_own_text_past_the_limit_is_a_failed_round_trip(model):
    short, long = HELD_OUT[0].graph, [("x" * 299 + str(i), "cargo", "tea") for i in range(8)]
    assert len(model.predict([long])[0]) > MAX_TEXT_CHARACTERS
    assert unpaired_scores(model, [long])["round_trip_f1"] == 0
    assert 0 < unpaired_scores(model, [long, short])["round_trip_f1"] < 100


def test_texts_without_known_entities_are_refused():
    with pytest.raises(InputError, match="no text mentions two entities"):
        ck.models.GraphTextPreset().build(["Nothing here."], GRAPHS)
