import json

import pytest
import rdflib

from cyclekeras.data import ReadOptions, read_relations
from cyclekeras.errors import InputError
from cyclekeras.graph_text.extraction.rdf import as_base, as_rdf
from cyclekeras.graph_text.files.rdf import Terms, parse_rdf
from cyclekeras.graph_text.files.readers import read_graph_rows, read_text_rows

PREFIXES = """
@prefix : <http://a.test/> . @prefix new: <http://new.test/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
FACTS = """
:p1 :p7 :Warsaw ; :born "1867-11-07"^^xsd:date ; :zip "02134" ; :motto "Warsaw"@en ;
    :height "1.6543219876"^^xsd:double ; :prizes 2 .
"""
LABELS = """
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:p1 rdfs:label "Marie Curie" . :p7 rdfs:label "home" .
"""


def written(folder, name, content):
    (folder / name).write_text(content, "utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "title\n\nplace of birth\ntitle\n"),
        ("a.csv", "Relation\ntitle\nplace of birth\n"),
        ("a.csv", "id,name,description\nP1,title,What it is called\nP2,place of birth,Where\n"),
        ("a.csv", "subject,predicate,object\na,title,b\na,place of birth,c\n"),
        ("a.csv", "name,title,place of birth\nAda,Countess,London\n"),
        ("a.json", '["title", "place of birth"]'),
        ("a.json", '{"relations": ["title", "place of birth"]}'),
        ("a.jsonl", '{"triples": [["a", "title", "b"], ["a", "place of birth", "c"]]}'),
        ("a.nt", "<x:a> <x:title> <x:b> .\n<x:a> <x:place%20of%20birth> <x:b> .\n"),
    ],
)
def test_relations_come_from_lists_and_from_graphs(tmp_path, name, content):
    assert read_relations(written(tmp_path, name, content)) == ["title", "place of birth"]


def test_ids_and_texts_come_as_they_are_written(tmp_path):
    text, ids = " Zoe\u0308 sang. " + "La. " * 40_000, [7, "007", {"page": [1.5]}, None]
    lines = "".join(json.dumps({"ID": id_, "text": text, "triples": []}) + "\n" for id_ in ids)
    path = written(tmp_path, "a.jsonl", lines)
    assert read_text_rows(path, ReadOptions()) == [(id_, (text, ())) for id_ in ids]
    assert [id_ for id_, _ in read_graph_rows(path, ReadOptions())] == ids
    path = written(tmp_path, "a.csv", f'Id,text\n007,"{text}"\n[1],b\n')
    assert read_text_rows(path, ReadOptions()) == [("007", (text, ())), ("[1]", ("b", ()))]


@pytest.mark.parametrize("turtle", [True, False])
def test_rdf_has_the_users_own_terms_and_text_stays_text(turtle):
    (graph,) = parse_rdf(PREFIXES + FACTS + LABELS, "a.ttl", terms=(terms := Terms()))
    terms = Terms(**json.loads(json.dumps(vars(terms))))
    odd = 'a"> .\n<b\\'
    new = [("home", "New York"), ("born", "May 3rd, 1901"), ("zip", "10001"), ("motto", odd)]
    new += [("prizes", "3"), ("new one", "1.5"), ("new one", '"Oslo"'), ("new one", odd)]
    triples = [*graph, *(("Tom", relation, value) for relation, value in new)]
    found = as_rdf(triples, terms, as_base("http://new.test"), turtle)
    expected = r"""
    new:Tom :p7 new:New_York ; :born "1901-05-03"^^xsd:date ; :zip "10001" ; :prizes 3 ;
        :motto "a\"> .\n<b\\"@en ; new:new_one 1.5, "Oslo", new:a%22%3E_.%0A%3Cb%5C .
    """
    parsed = rdflib.Graph().parse(data=found, format="turtle" if turtle else "nt")
    assert set(parsed) == set(rdflib.Graph().parse(data=PREFIXES + FACTS + expected))


def test_a_base_is_an_absolute_iri():
    with pytest.raises(InputError, match="no absolute IRI"):
        as_base("my things")
