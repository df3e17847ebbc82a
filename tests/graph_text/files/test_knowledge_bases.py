"""Made-up facts in the forms that Wikidata and DBpedia export."""

import pytest
import rdflib

from cyclekeras.data import ReadOptions, read_graphs

NAMESPACES = {
    "": "http://example.org/",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "prov": "http://www.w3.org/ns/prov#",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "schema": "http://schema.org/",
    "geo": "http://www.opengis.net/ont/geosparql#",
    "wikibase": "http://wikiba.se/ontology#",
    "data": "https://www.wikidata.org/wiki/Special:EntityData/",
    **{
        prefix: f"http://www.wikidata.org/{path}/"
        for prefix, path in {
            "wd": "entity",
            "s": "entity/statement",
            "v": "value",
            "ref": "reference",
            "p": "prop",
            "wdt": "prop/direct",
            "wdtn": "prop/direct-normalized",
            "ps": "prop/statement",
            "psv": "prop/statement/value",
            "pq": "prop/qualifier",
            "pr": "prop/reference",
            "wdno": "prop/novalue",
        }.items()
    },
    "dbr": "http://dbpedia.org/resource/",
    "dbo": "http://dbpedia.org/ontology/",
    "dbp": "http://dbpedia.org/property/",
    "dbt": "http://dbpedia.org/datatype/",
}
PREFIXES = "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in NAMESPACES.items())
PROPERTIES = {19: "place of birth", 569: "date of birth", 570: "date of death", 2048: "height"}
PROPERTIES |= {1448: "official name", 22: "father"}
TERMS = """
wikibase:Dump a schema:Dataset, owl:Ontology ; schema:softwareVersion "1.0.0" .
data:Q901 a schema:Dataset ; schema:about wd:Q901 ; schema:version 17 ; wikibase:sitelinks 1 .
wd:Q901 a wikibase:Item, wdno:P40 ;
    rdfs:label "Мира Ковач"@ru, "Mira Kovač"@de, "Mira Kovac"@en ; schema:name "Mira Kovac"@en ;
    schema:description "Chemikerin"@de, "chemist"@en ; skos:altLabel "M. Kovac"@en .
wd:Q902 a wikibase:Item ; rdfs:label "Wien"@de, "Vienna"@en, "Вена"@ru .
wd:Q903 a wikibase:Item ; rdfs:label "centimetre"@en, "Zentimeter"@de .
wd:Q904 owl:sameAs wd:Q901 .
<https://de.wikipedia.org/wiki/Mira_Kova%C4%8D> a schema:Article ; schema:about wd:Q901 ;
    schema:inLanguage "de" ; schema:isPartOf <https://de.wikipedia.org/> ; schema:name "Mira"@de .
<https://de.wikipedia.org/> wikibase:wikiGroup "wikipedia" .
wd:P19 rdfs:label "Geburtsort"@de ; wdt:P1629 wd:Q905 .
""" + "".join(
    f"""wd:P{n} a wikibase:Property ; rdfs:label "{label}"@en ; wikibase:directClaim wdt:P{n} ;
        wikibase:claim p:P{n} ; wikibase:novalue wdno:P{n} .
    wdt:P{n} a owl:ObjectProperty . psv:P{n} a owl:ObjectProperty .
    wdno:P{n} a owl:Class ; owl:complementOf _:no{n} .
    _:no{n} a owl:Restriction ; owl:onProperty wdt:P{n} ; owl:someValuesFrom owl:Thing .
    """
    for n, label in PROPERTIES.items()
)
TRUTHY = """
wd:Q901 wdt:P19 wd:Q902 ; wdt:P569 "1867-11-07T00:00:00Z"^^xsd:dateTime ;
    wdt:P570 "1934-01-01T00:00:00Z"^^xsd:dateTime ; wdt:P2048 "+170"^^xsd:decimal ;
    wdt:P1448 "Mira Kovačová"@cs, "Mira A. Kovac"@en ; wdtn:P214 <http://viaf.org/viaf/1> ;
    wdt:P22 [], <http://www.wikidata.org/.well-known/genid/0a1b> .
"""
STATEMENTS = """
wd:Q901 p:P19 s:a, s:b, s:c ; p:P569 s:d ; p:P570 s:e ; p:P2048 s:f ; p:P1448 s:g, s:h .
s:a a wikibase:Statement, wikibase:BestRank ; wikibase:rank wikibase:PreferredRank ;
    ps:P19 wd:Q902 ; pq:P17 wd:Q40 ; prov:wasDerivedFrom ref:a .
s:b a wikibase:Statement ; wikibase:rank wikibase:NormalRank ; ps:P19 wd:Q64 .
s:c a wikibase:Statement ; wikibase:rank wikibase:DeprecatedRank ; ps:P19 wd:Q90 .
s:d ps:P569 "1867-11-07T00:00:00Z"^^xsd:dateTime ; psv:P569 v:d .
s:e ps:P570 "1934-01-01T00:00:00Z"^^xsd:dateTime ; psv:P570 v:e .
s:f ps:P2048 "+170"^^xsd:decimal ; psv:P2048 v:f .
s:g ps:P1448 "Mira Kovačová"@cs . s:h ps:P1448 "Mira A. Kovac"@en .
v:d a wikibase:TimeValue ; wikibase:timePrecision "11"^^xsd:integer .
v:e a wikibase:TimeValue ; wikibase:timePrecision 10 .
v:f a wikibase:QuantityValue ; wikibase:quantityAmount +170 ; wikibase:quantityUnit wd:Q903 .
ref:a a wikibase:Reference ; pr:P248 wd:Q906 .
"""
DBPEDIA = f"""
dbr:Ely_Tower a owl:Thing, dbo:Building, schema:Place, <http://dbpedia.org/class/yago/Tower104> ;
    rdfs:label "Ely-Turm"@de, "Ely Tower"@en, "Tour d'Ely"@fr ;
    dbo:abstract "{"Tall. " * 90}"@en, "Hoch."@de ; rdfs:comment "A tower."@en ;
    dbo:wikiPageID 12 ; dbo:wikiPageWikiLink dbr:Tower ; dbp:wikiPageUsesTemplate dbr:Template:Box ;
    owl:sameAs wd:Q907, <http://de.dbpedia.org/resource/Ely-Turm> ; dbp:caption ""@en ;
    prov:wasDerivedFrom <http://en.wikipedia.org/wiki/Ely_Tower?oldid=1&ns=0> ;
    foaf:isPrimaryTopicOf <http://en.wikipedia.org/wiki/Ely_Tower> ;
    dbp:height "170.0"^^dbt:foot ; dbo:cost "1.1E8"^^dbt:usDollar ; dbo:owner dbr:Amazon.com ;
    dbo:openingDate "1931-05-01"^^xsd:date ; foaf:homepage <http://tower.example/visit> .
<http://en.wikipedia.org/wiki/Ely_Tower> foaf:primaryTopic dbr:Ely_Tower .
dbr:The_Tower dbo:wikiPageRedirects dbr:Ely_Tower .
"""


@pytest.fixture
def read(tmp_path):
    def read(text, suffix="ttl", **options):
        text = PREFIXES + text
        if suffix == "nt":
            text = rdflib.Graph().parse(data=text).serialize(format="nt")
        (tmp_path / f"a.{suffix}").write_text(text, "utf-8")
        graphs = read_graphs(tmp_path / f"a.{suffix}", ReadOptions(**options))
        return sorted(triple for graph in graphs for triple in graph)

    return read


@pytest.mark.parametrize(
    ("claims", "death", "height"),
    [
        (TRUTHY, "1934", "170"),
        (STATEMENTS, "January 1934", "170 centimetre"),
        (TRUTHY + STATEMENTS, "January 1934", "170 centimetre"),
    ],
    ids=["truthy", "statements", "full"],
)
def test_wikidata(read, claims, death, height):
    assert read(TERMS + claims) == [
        ("Mira Kovac", "date of birth", "7 November 1867"),
        ("Mira Kovac", "date of death", death),
        ("Mira Kovac", "height", height),
        ("Mira Kovac", "official name", "Mira A. Kovac"),
        ("Mira Kovac", "place of birth", "Vienna"),
    ]


def test_wikidata_as_n_triples_and_in_another_language(read):
    found = read(TERMS + STATEMENTS, "nt", language="de")
    assert len(found) == 5
    assert ("Mira Kovač", "Geburtsort", "Wien") in found
    assert {"170 Zentimeter", "1867-11-07"} < {value for *_, value in found}


@pytest.mark.parametrize("suffix", ["ttl", "nt"])
def test_dbpedia(read, suffix):
    assert read(DBPEDIA, suffix) == [
        ("Ely Tower", "cost", "110000000 US dollar"),
        ("Ely Tower", "height", "170 foot"),
        ("Ely Tower", "homepage", "http://tower.example/visit"),
        ("Ely Tower", "openingDate", "1 May 1931"),
        ("Ely Tower", "owner", "Amazon.com"),
        ("Ely Tower", "type", "Building"),
    ]


@pytest.mark.parametrize(
    ("text", "subject", "value"),
    [
        ("<http://a.org/person/1> :r <http://a.org/company/1> .", "person 1", "company 1"),
        ('<http://a.org/person/1> :r :b ; foaf:name "Ada" .', "Ada", "b"),
        (
            "<http://a.org/firm/Apple> :r <http://a.org/food/Apple> .",
            "Apple (firm)",
            "Apple (food)",
        ),
        (
            "<http://a.org/x/B> :r <http://b.org/x/B> .",
            "B (http://a.org/x/B)",
            "B (http://b.org/x/B)",
        ),
        (':Q1 :r :Q2 ; rdfs:label "Ely" . :Q2 rdfs:label "Ely" .', "Ely (Q1)", "Ely (Q2)"),
        (":a :r <http://a.org/~ada/index.html> .", "a", "http://a.org/~ada/index.html"),
        (":a :r <https://doi.org/10.1000/182> .", "a", "https://doi.org/10.1000/182"),
        (":a :r <mailto:ada@a.org> .", "a", "ada@a.org"),
        (":a :r dbr:1984 .", "a", "1984"),
        (":a :r # a code\n 02134 .", "a", "02134"),
        (":a :r true . :r a owl:DatatypeProperty .", "a", "true"),
        (':a :r "2024-05-01T14:30:00Z"^^xsd:dateTime .', "a", "1 May 2024 14:30:00 UTC"),
        (':a :r "-0043-03-15T00:00:00Z"^^xsd:dateTime .', "a", "15 March 44 BC"),
        (':a :r "Point(1.88 50.94)"^^geo:wktLiteral .', "a", "50.94, 1.88"),
    ],
)
def test_different_things_stay_different_and_values_are_readable(read, text, subject, value):
    assert read(text) == [(subject, "r", value)]
