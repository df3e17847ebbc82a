"""Planning, checking and the plain fallback, with rules in the place of the networks."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.graph_text.extraction.claims import judge
from cyclekeras.graph_text.extraction.facts import Facts
from cyclekeras.graph_text.preprocessing.attributes import as_triples
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.vocabulary import Vocabulary
from cyclekeras.graph_text.writing.composition import compose
from cyclekeras.graph_text.writing.plain import plain_texts
from cyclekeras.graph_text.writing.planning import plan

OPS = StringOps()
ENGLISH = Preprocessor(Vocabulary([" the"], 1, ["r", "q", "sex"], [1] * 3, [], most_triples=3))
NAMES = st.sampled_from("ABCDEFGH")
GRAPHS = st.lists(st.lists(st.tuples(NAMES, st.sampled_from("rq"), NAMES), max_size=20), max_size=3)


def spelt(piece):
    return "<" + ";".join(",".join(triple) for triple in piece if triple[0]) + ">"


def read(texts, listed, claims):
    """Reads what `spelt` writes. A fourth part is the confidence."""
    found = [
        (row, *parts[:3], float([*parts, 1][3]))
        for row, text in enumerate(texts)
        for parts in (triple.split(",") for triple in text.split("<")[1].strip(">").split(";"))
        if len(parts) > 2
    ]
    row, *triple, confidence = np.array(found, object).reshape(-1, 5).T
    return Facts(row.astype(int), *triple, confidence.astype("float32"), *[row] * 4)


def written(graphs, *beams, reader=read):
    def write(rows, pieces):
        return OPS.strings([[beam(piece) for beam in beams] for piece in pieces])

    return compose(ENGLISH, write, reader, as_triples(graphs), len(graphs)).tolist()


def pieces(graph):
    triples, starts, _ = plan(OPS, as_triples([graph]), most=3)
    rows = [*map("".join, zip(*triples[1:], strict=True))]
    return [" ".join(part) for part in np.split(rows, np.flatnonzero(starts)[1:])]


@given(GRAPHS)
def test_each_fact_is_written_once_in_a_piece_that_the_writer_can_take(graphs):
    for graph, text in zip(graphs, written(graphs, spelt), strict=True):
        parts = [part.strip("<>").split(";") for part in text.split()]
        assert Counter(t for part in parts for t in part) == Counter({*map(",".join, graph)})
        assert all(len(part) <= 3 for part in parts)
        assert written([graph], spelt) == [text]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("BrC ArB AqD", ["ArB AqD BrC"]),
        ("ArX BrY AqZ", ["ArX AqZ", "BrY"]),
        ("ArX BrX", ["ArX", "BrX"]),
        ("BrE ArB BrF AqC", ["ArB AqC", "BrE BrF"]),
        ("ArB ArC ArD ArE", ["ArB ArC", "ArD ArE"]),
        ("ArB BrA", ["ArB BrA"]),
    ],
)
def test_a_subject_stays_together_and_follows_the_one_that_leads_to_it(graph, expected):
    assert pieces([*map(tuple, graph.split())]) == expected


def test_a_long_text_has_a_paragraph_for_each_topic():
    graph = [(subject, "r", object_) for object_ in "XYZ" for subject in "ABC"]
    [text] = written([graph], spelt)
    assert [paragraph[1] for paragraph in text.split("\n\n")] == ["A", "B", "C"]


def test_the_likeliest_faithful_beam_wins():
    def wrong(piece):
        return spelt(piece[:, ::-1])

    graph = [("A", "r", "B")]
    assert written([graph], wrong, lambda piece: "1" + spelt(piece), spelt) == ["1<A,r,B>"]
    assert written([graph], wrong, spelt, reader=None) == ["<B,r,A>"]


def test_only_the_fact_that_no_text_holds_is_stated_plainly():
    graph = [("A", "r", "B"), ("A", "r", "C"), ("A", "q", "D")]
    [text] = written([graph], lambda piece: spelt(t for t in piece if t[1] != "q"))
    assert text == "<A,r,B;A,r,C> The q of A is D."


@pytest.mark.parametrize(
    ("value", "first"), [("Warsaw", "It"), ("male", "He"), ("F", "She"), ("She_Wolf", "She")]
)
def test_no_pronoun_tells_a_sex_that_the_graph_does_not(value, first):
    beams = [lambda piece, word=word: f"{word} {spelt(piece)}" for word in ("He", "She", "It")]
    assert written([[("A", "sex", value)]], *beams)[0].split()[0] == first


@pytest.mark.parametrize(
    ("relation", "object_", "text"),
    [
        ("birthPlace", "New_York", "The birth place of Ann is New York."),
        ("speed", "9", "The speed of Ann is 9."),
        ("acquired", "Acme Inc.", "Ann acquired Acme Inc."),
        ("playsFor", "Ajax", "Ann plays for Ajax."),
        ("influenced_by", "Bo", "Ann is influenced by Bo."),
        ("isPartOf", "ABBA", "Ann is part of ABBA."),
        ("hasPets", "false", "Ann: has pets: false."),
    ],
)
def test_plain_sentences(relation, object_, text):
    triples = as_triples([[("Ann", relation, object_)]])
    assert plain_texts(ENGLISH, triples).tolist() == [text]
    german = Preprocessor(Vocabulary([" der"], 1, ["r"], [1], []))
    assert plain_texts(german, triples)[0].count(": ") == 2


def test_a_new_verb_or_answer_is_not_left_to_the_writer():
    graph = [("A", "r", "B"), ("A", "acquired", "C"), ("A", "smokes", "no"), ("A", "debt", "4")]
    assert written([graph], spelt) == ["<A,r,B> A acquired C. A: smokes: no. <A,debt,4>"]


@pytest.mark.parametrize(
    ("text", "score", "dropped", "invented"),
    [
        ("<A,r,B;B,r,C>", 1.0, [], []),
        ("<A,r,B;B,r,C,0.3>", 0.75, [], []),
        ("<A,r,B;A,q,B;B,r,C;A,r,C,0.5>", 1.0, [], []),
        ("<A,r,B>", 0.0, [1], []),
        ("<A,r,B;B,r,C;A,r,C>", 0.0, [], ["ArC"]),
        ("<A,r,B;B,r,C;A,q,X,0.56>", 0.2, [], ["AqX"]),
        ("<A,r,B;B,r,C,0.1;A,r,C,0.42>", 0.25, [1], ["ArC"]),
    ],
)
def test_a_text_is_as_faithful_as_its_worst_fault(text, score, dropped, invented):
    claims = as_triples([[("A", "r", "B"), ("B", "r", "C")]])
    verdict = judge(ENGLISH, read, OPS.strings([text]), claims)
    assert verdict.faithfulness == pytest.approx([score], abs=0.005)
    assert np.flatnonzero(verdict.dropped).tolist() == dropped
    facts = (part[verdict.invented] for part in verdict.facts[1:4])
    assert [*map("".join, zip(*facts, strict=True))] == invented
