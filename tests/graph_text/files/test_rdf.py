import socket
import unicodedata

import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.data import read_graphs
from cyclekeras.errors import InputError

PREFIXES = """@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""
TOWNS = """
:Zürich a :City ; :P17 :Q39 ; :area 87.80 ; :motto "Très \\"bien\\""@fr .
:Q39 rdfs:label "Schweiz"@de, "Switzerland"@en ; :capital <http://example.org/towns#B%C3%A9rn> .
:P17 rdfs:label "country"@en .
<http://example.org/resource/AC/DC> :address [ :city :Sydney ] ; :members ( :Angus :Malcolm ) ;
    :drummer [ rdfs:label "Phil" ; :born 1954 ] .
"""
GRAPHS = [
    (
        ("Zürich", "type", "City"),
        ("Zürich", "country", "Switzerland"),
        ("Zürich", "area", "87.80"),
        ("Zürich", "motto", 'Très "bien"'),
    ),
    (("Switzerland", "capital", "Bérn"),),
    (
        ("AC/DC", "address city", "Sydney"),
        ("AC/DC", "members", "Angus"),
        ("AC/DC", "members", "Malcolm"),
        ("AC/DC", "drummer", "Phil"),
    ),
    (("Phil", "born", "1954"),),
]


def read(folder, text, name="a.ttl"):
    (folder / name).write_bytes(text.encode())
    return read_graphs(folder / name)


@pytest.mark.parametrize(
    "resave",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: unicodedata.normalize("NFD", text).strip(),
    ],
)
def test_each_subject_is_a_graph_with_readable_names(tmp_path, resave):
    assert read(tmp_path, resave(PREFIXES + TOWNS)) == GRAPHS


def test_n_triples_give_the_same_graphs(tmp_path):
    lines = rdflib.Graph().parse(data=PREFIXES + TOWNS).serialize(format="nt")
    assert set(map(frozenset, read(tmp_path, lines, "a.nt"))) == set(map(frozenset, GRAPHS))


def test_typed_literals_keep_their_spelling(tmp_path, caplog):
    double = "^^<http://www.w3.org/2001/XMLSchema#double>"
    graphs = read(tmp_path, f'{PREFIXES}:a :b "087.80"{double}, "many"{double} .')
    assert (graphs, caplog.text) == ([(("a", "b", "087.80"), ("a", "b", "many"))], "")


def test_a_large_subject_is_divided_evenly_and_loses_nothing(tmp_path):
    graphs = read(tmp_path, PREFIXES + "".join(f":a :part {n} .\n" for n in range(101)))
    assert [len(graph) for graph in graphs] == [34, 34, 33]
    assert [part for graph in graphs for *_, part in graph] == [*map(str, range(101))]


def test_no_address_is_followed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        home = f"http://127.0.0.1:{server.getsockname()[1]}"
        imports = "<http://www.w3.org/2002/07/owl#imports>"
        text = f"@base <{home}/> . @prefix p: <{home}/p#> . <a> {imports} p:b ."
        assert read(tmp_path, text) == [(("a", "imports", "b"),)]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":a :b :c ;\n\n  :d :e ;\n  :f x:g .", 'line 6: broken RDF: Prefix "x:" not bound'),
        (":a :b :c .\n:a :b", "line 4: broken RDF"),
        (':a :b "open', "line 3: broken RDF"),
        (":a :b " + "[ :b " * 5000, "nested too deeply"),
        (f':a :abstract "{"x" * 301}" .', "a: abstract: 301 characters in a name"),
        (':a :b "" .', "a: b: an entity or relation has an empty name"),
        ("[] :age 3 .", "the blank node with the property age needs a name"),
        (":a :knows _:b . _:b :knows _:b .", "the blank node under knows knows needs a name"),
        (':a rdfs:label "A" .', "holds no graphs"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_their_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=r"a\.ttl") as caught:
        read(tmp_path, PREFIXES + text)
    assert message in str(caught.value)


WORDS = st.text("aZ9_éйП北한ع", min_size=1, max_size=5)
# A NUL is refused, as the sign of a file in UTF-16.
LETTERS = st.characters(exclude_characters="\0", exclude_categories=["Zs", "Cs"]) | st.just(" ")
LITERALS = st.text(LETTERS, min_size=1, max_size=8).filter(str.strip)


@given(st.sets(st.tuples(WORDS, WORDS, LITERALS), min_size=1), st.sampled_from(["ttl", "nt"]))
def test_what_rdflib_writes_is_read(tmp_path_factory, triples, form):
    graph, names = rdflib.Graph(), rdflib.Namespace("http://example.org/")
    for subject, relation, value in triples:
        graph.add((names[subject], names[relation], rdflib.Literal(value)))
    graphs = read(tmp_path_factory.getbasetemp(), graph.serialize(format=form), f"a.{form}")
    tidy = {tuple(unicodedata.normalize("NFC", part).strip() for part in t) for t in triples}
    assert {triple for graph in graphs for triple in graph} == tidy
