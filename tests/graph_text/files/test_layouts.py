"""Graphs, texts and pairs in the layouts that tables have."""

import gzip
import json

import pandas as pd
import pytest

from cyclekeras.data import ReadOptions, Text, read_graphs, read_pairs, read_texts
from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Entry, as_pair
from cyclekeras.graph_text.files.shards import read_shards_or_file

ADA = (("Ada", "birthPlace", "London"), ("Ada", "zip", "02134"))
BO = (("Bo", "birthPlace", "Ely"),)
TRIPLES = "Ada,birthPlace,London\nBo,birthPlace,Ely\nAda,zip,02134\n"


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if ".gz" in name else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "subject,predicate,object\n" + TRIPLES),
        ("a.csv.gz", "People\n\nHead,Relation,Tail\n" + TRIPLES + "Head,Relation,Tail\n"),
        ("a.tsv", TRIPLES.replace(",", "\t")),
        ("a.csv", "name,birthPlace,zip\nAda,London,02134\nBo,Ely,\n"),
        ("a.csv", ",birthPlace,Name,zip\n0,London,Ada,02134\n1,Ely,Bo,NA\n"),
        ("a.csv", ",birthPlace,zip\nAda,London,02134\nBo,Ely,\n"),
        ("a.csv", "person,birthPlace,zip\nAda,London,02134\nperson,birthPlace,zip\nBo,Ely,\n"),
        ("a.csv", "person;birthPlace;zip\nAda;London;02134\nBo;Ely;\n"),
        ("a.csv", 'mr\n"name[Ada], birthPlace[London], zip[02134]"\n"name[Bo], birthPlace[Ely]"'),
        (
            "a.jsonl",
            '{"name":"Ada","birthPlace":"London","zip":["02134"]}{"name":"Bo","birthPlace":"Ely"}',
        ),
        ("a.jsonl.gz", json.dumps({"triples": ADA}) + json.dumps({"triples": BO})),
        ("a.ttl.gz", '<Ada> <birthPlace> <London>; <zip> 02134 . <Bo> <birthPlace> "Ely" .'),
    ],
)
def test_each_layout_gives_the_same_graphs(saved, name, text):
    graphs = read_graphs(saved(name, text))
    assert graphs == [ADA, BO]
    assert graphs[1][0].object == "Ely"


def test_three_unknown_columns_are_asked_about(saved):
    path = saved("a.csv", "person,home,job\nAda,Kent,poet\n")
    with pytest.raises(InputError, match=r"line 1: .*--header or --noheader"):
        read_graphs(path)
    assert read_graphs(path, ReadOptions(header=True)) == [
        (("Ada", "home", "Kent"), ("Ada", "job", "poet"))
    ]
    assert len(read_shards_or_file(f"{path}*", read_graphs, ReadOptions(header=False))) == 2


def test_triples_without_relations_are_no_attributes(saved):
    with pytest.raises(InputError, match=r"line 2: .* no relation"):
        read_graphs(saved("a.csv", "subject,verb,object\nAda,knows,Bo\n"), ReadOptions(header=True))


def test_a_large_subject_is_divided_unless_the_file_says_what_a_graph_is(saved):
    rows = "".join(f"a,part,{n}\n" for n in range(101))
    assert [*map(len, read_graphs(saved("a.csv", "s,p,o\n" + rows)))] == [34, 34, 33]


@pytest.mark.parametrize("mark", ["\t", ","])
def test_a_stray_quote_swallows_no_rows(saved, mark):
    text = 'graph,subject,relation,object\n1,a,size,"5\n2,b,size,6\n3,c,size,7"\n'
    with pytest.raises(InputError, match=r"line 2: .*quote"):
        read_graphs(saved("a.tsv", text.replace(",", mark)))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "csv"])
def test_pairs_and_their_sides_come_from_a_frame(tmp_path, suffix):
    texts = [
        Text("Ada, of 02134,\nis from London.", ("02134", "Ada", "London")),
        Text("Bo: Ely", ("Bo", "Ely")),
    ]
    layouts = [
        {"triples": [ADA, BO], "text": [t.text for t in texts]},
        {"name": ["Ada", "Bo"], "birthPlace": ["London", "Ely"], "zip": ["02134", None]},
        dict(zip(["subject", "predicate", "object"], zip(*ADA, *BO, strict=True), strict=True)),
    ]
    for columns, rows in zip(layouts, [(0, 1), (0, 1), (0, 0, 1)], strict=True):
        frame, path = (
            pd.DataFrame(columns).assign(text=[texts[r].text for r in rows]),
            tmp_path / f"a.{suffix}",
        )
        if "triples" in frame and suffix != "parquet":
            frame["triples"] = frame["triples"].map(json.dumps)
        getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path)
        assert read_pairs(path) == [Entry(ADA, (texts[0],)), Entry(BO, (texts[1],))]
        assert read_graphs(path) == [ADA, BO]
        assert read_texts(path) == [Text(texts[row].text) for row in rows]


def test_compressed_texts(saved):
    assert read_texts(saved("a.txt.gz", "One.\nTwo.\n")) == [Text("One."), Text("Two.")]


def test_an_empty_list_of_relations_hides_no_triple(saved):
    path = saved("a.jsonl", '{"triples": [["a", "r", "b"]], "relations": []}')
    assert read_graphs(path) == [(("a", "r", "b"),)]


@pytest.mark.parametrize("space", "\u00a0\u202f\u2009")
def test_a_name_is_the_same_with_any_space(saved, space):
    name = f"New{space}York"
    path = saved(
        "a.jsonl", json.dumps({"triples": [[name, "r", "b"]], "text": "a", "entities": [name]})
    )
    assert read_pairs(path) == [Entry((("New York", "r", "b"),), (Text("a", ("New York",)),))]


def test_an_empty_text_is_no_reference_and_no_pair(saved):
    pairs = [(ADA, "Ada."), (ADA, ""), (BO, " ")]
    records = [{"triples": graph, "text": text} for graph, text in pairs]
    (entry,) = read_pairs(saved("a.json", json.dumps(records)))
    assert (entry.graph, [text.text for text in entry.texts]) == (ADA, ["Ada."])
    assert as_pair(records[2]) == Entry(BO, ())
    assert as_pair(Entry(ADA, (Text(""), Text("Ada.")), "poet")) == (ADA, (Text("Ada."),), "poet")
