"""Values that no text spells, on hotels whose texts say "smoking" in words of their own."""

import json
import random

import pytest

import cyclekeras as ck
from cyclekeras.graph_text.corpus import Entry, Text, as_graph
from cyclekeras.graph_text.preprocessing.find_attributes import find_attributes

WORDINGS = {
    ("smoking", "true"): ["allows smoking", "has smoking rooms", "welcomes smokers"],
    ("smoking", "false"): ["does not allow smoking", "has no smoking rooms"],
}


def hotels(count, seed):
    rng = random.Random(seed)

    def word():
        return "".join(rng.sample(["ka", "lor", "mi", "ven", "tu", "sar", "no", "bel"], 3)).title()

    for _ in range(count):
        name, town = f"Hotel {word()}", word()
        facts = {("town", town): f"lies in {town}"} if rng.random() < 0.8 else {}
        if not facts or rng.random() < 0.7:
            fact = "smoking", rng.choice(["true", "false"])
            facts[fact] = rng.choice(WORDINGS[fact])
        text = f"{name} {' and '.join(rng.sample([*facts.values()], len(facts)))}."
        yield Entry(as_graph([(name, *fact) for fact in facts]), (Text(text),))


TEXTS, GRAPHS = ck.data.unpair([*hotels(1200, seed=0)], halves=True)
HELD_OUT = [*hotels(60, seed=1)]


@pytest.fixture(scope="module")
def model():
    preset = ck.models.GraphTextPreset(32, reader="lstm", latent=0, learning_rate=8e-3)
    model = preset.build(TEXTS, GRAPHS)
    model.fit(TEXTS, GRAPHS, epochs=12, verbose=0)
    return model


def test_closed_values_that_the_texts_lack_are_attributes():
    rows = [("LS"[n % 2], "inn", str(n), "Yes" if n % 4 else "No", "5 stars") for n in range(40)]
    relations = "size", "kind", "rooms", "pool", "stars"
    graphs = [[(f"H{row[2]}", *fact) for fact in zip(relations, row, strict=True)] for row in rows]
    texts = [Text("A large inn with 5 stars."), Text("An excellent inn, s and l.")] * 20
    found = [(a.relation, a.value, a.share, a.unspelt) for a in find_attributes(texts, graphs)]
    assert found == [
        ("pool", "No", 0.25, 1),
        ("pool", "Yes", 0.75, 1),
        ("size", "L", 0.5, 1),
        ("size", "S", 0.5, 1),
        ("stars", "5 stars", 0.5, 0.5),
    ]
    assert not find_attributes(*ck.data.unpair(ck.data.toy_corpus(500), halves=True))


def test_the_reader_finds_an_answer_in_the_texts_own_words(model):
    found = model.extract([entry.texts[0] for entry in HELD_OUT])
    answers = [[t[1:] for t in row if t[1] == "smoking"] for row in found]
    expected = [[t[1:] for t in e.graph if t[1] == "smoking"] for e in HELD_OUT]
    assert sum(a == b for a, b in zip(answers, expected, strict=True)) > 0.9 * len(HELD_OUT)
    assert model.extract(["Hotel Ada allows smoking."], relations=["town"]) == [[]]


def test_the_writer_neither_reverses_nor_drops_nor_invents_an_answer(model):
    written = model.verbalize([entry.graph for entry in HELD_OUT])
    for entry, [text] in zip(HELD_OUT, written, strict=True):
        said = [fact for fact, forms in WORDINGS.items() for form in forms if form in text]
        assert said == [triple[1:] for triple in entry.graph if triple.relation == "smoking"]


def test_the_opposite_answer_is_not_faithful_however_the_graph_spells_it(model):
    graphs = [[("Hotel Ada", "smoking", value)] for value in ("false", "No", "true", "YES")]
    trips = model.round_trips(graphs, ["Hotel Ada does not allow smoking."] * 4)
    assert [trip.faithfulness > 0.5 for trip in trips] == [True, True, False, False]
    assert trips[2][2:] == (graphs[2], graphs[0])


@pytest.mark.slow
def test_a_saved_model_gives_the_same_answers(model, tmp_path, new_process):
    model.export(tmp_path / "1")
    graphs, texts = [e.graph for e in HELD_OUT], [e.texts[0].text for e in HELD_OUT]
    code = """
import json, sys, tensorflow as tf
served, (graphs, texts) = tf.saved_model.load(sys.argv[1]).signatures, json.loads(sys.argv[2])
written = served["verbalize_batch"](triples=tf.constant([*map(json.dumps, graphs)]))["text"]
found = served["extract_batch"](text=tf.constant(texts), entities=tf.constant([""] * len(texts)))
triples = [*map(json.loads, found["triples"].numpy())]
print(json.dumps([[*map(bytes.decode, written.numpy())], triples]))
"""
    written, found = json.loads(new_process(code, tmp_path / "1", json.dumps([graphs, texts])))
    assert written == model.predict(graphs)
    assert [[*map(tuple, row)] for row in found] == model.extract(texts)
