import csv
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Text
from cyclekeras.graph_text.datasets.webnlg import load_webnlg, unpair
from cyclekeras.graph_text.files.readers import read_graphs, read_pairs, read_texts

FIRST = (("Zürich", "country", "Switzerland"), ("Zürich", "area", "87.80"))
SECOND = (("Bern", "river", "Aare, the"),)
TEXTS = [
    Text("Zürich , Switzerland has 87.80 km2 .", ("87.80", "Switzerland", "Zürich")),
    Text("Aare, the runs through Bern .", ("Aare, the", "Bern")),
]
TABLE = 'graph,subject,relation,object\na,Zürich,country,Switzerland\nb,Bern,river,"Aare, the"\n'
TABLE += "a,Zürich,area,87.80\n"
JSON_LINES = "".join(
    json.dumps({"triples": graph, "text": text.text, "entities": text.entities}) + "\n"
    for graph, text in zip([FIRST, SECOND], TEXTS, strict=True)
)
XML = "<benchmark><entries>{}</entries></benchmark>".format(
    "\n".join(
        "<entry><originaltripleset><otriple>a | b | c</otriple></originaltripleset>"
        + "".join(f"<mtriple>{' | '.join(triple)}</mtriple>" for triple in graph)
        + f"<lex>{text.text}</lex></entry>"
        for graph, text in zip([FIRST, SECOND], TEXTS, strict=True)
    )
)
CYCLEGT = json.dumps(
    [
        {
            "relations": [
                [["Zürich"], "country", ["Switzerland"]],
                [["Zürich"], "area", ["87.80"]],
            ],
            "text": "<ENT_1> , <ENT_0> has <ENT_2> km2 .",
            "entities": [["Switzerland"], ["Zürich"], ["87.80"]],
        },
        {
            "relations": [[["Bern"], "river", ["Aare,", "the"]]],
            "text": "<ENT_1> runs through <ENT_0> .",
            "entities": [["Bern"], ["Aare,", "the"]],
        },
    ],
    indent=1,
)
LAUGHS = "<!DOCTYPE a [<!ENTITY e0 'ha'>{}]><a>&e9;</a>".format(
    "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(9))
)
BOTH_SIDES = {
    "a.jsonl": JSON_LINES,
    "blank.JSONL": "\ufeff\r\n" + JSON_LINES.replace("\n", "\r\n\r\n").replace('"text"', '"Text"'),
    "number.jsonl": JSON_LINES.replace('"87.80"', "87.80"),
    "a.xml": XML,
    "declared.xml": '\n<?xml version="1.0"?>\n' + XML,
    "enriched.xml": XML.replace("<lex>", "<lex>\n<text>").replace("</lex>", "</text></lex>"),
    "marked up.xml": XML.replace("has 87.80", "has <b>87.80</b>"),
    "decomposed.xml": unicodedata.normalize("NFD", XML),
    "decomposed.jsonl": JSON_LINES.replace("\\u00fc", "u\\u0308"),
    "cyclegt.json": CYCLEGT,
}
TABLES = {
    "a.csv": TABLE,
    "a.tsv": TABLE.replace(",", "\t").replace('"Aare\t the"', "Aare, the"),
    "semicolons.csv": TABLE.replace(",", ";").replace('"Aare; the"', "Aare, the"),
    "titled.csv": "Swiss towns\n\n" + TABLE.replace("graph,subject", "Graph, SUBJECT") + ",,,\n",
}


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", BOTH_SIDES | TABLES)
def test_every_form_gives_the_same_graphs(tmp_path, name):
    assert read_graphs(saved(tmp_path, name, (BOTH_SIDES | TABLES)[name])) == [FIRST, SECOND]


@pytest.mark.parametrize("name", BOTH_SIDES)
def test_every_form_gives_the_same_texts_and_pairs(tmp_path, name):
    path = saved(tmp_path, name, BOTH_SIDES[name])
    assert read_texts(path) == TEXTS
    assert [e[:2] for e in read_pairs(path)] == [(FIRST, (TEXTS[0],)), (SECOND, (TEXTS[1],))]


def test_declared_defaults_are_not_copied_into_every_element(tmp_path):
    declared = '<!DOCTYPE benchmark [<!ATTLIST entry category CDATA "long">]>'
    assert [e.category for e in read_pairs(saved(tmp_path, "a.xml", declared + XML))] == ["", ""]


def test_input_right_at_the_limits_is_kept_whole(tmp_path):
    graph = tuple(("é" * 300, "part", str(number)) for number in range(50))
    text = Text("é" * 2000, tuple(map(str, range(100))))
    line = json.dumps({"triples": graph, **text._asdict()}, ensure_ascii=False)
    path = saved(tmp_path, "a.jsonl", unicodedata.normalize("NFD", line))
    assert [entry[:2] for entry in read_pairs(path)] == [(graph, (text,))]


def test_marks_are_words_outside_cyclegts_format(tmp_path):
    line = json.dumps({"text": "<ENT_0> </s>", "entities": ["Bern"]})
    assert read_texts(saved(tmp_path, "a.jsonl", line)) == [Text("<ENT_0> </s>", ("Bern",))]


def test_plain_lines_stay_aligned(tmp_path):
    path = saved(tmp_path, "a.txt", "One\u2028line.\r\n\r\n<ENT_0> is a word.\r\n")
    assert read_texts(path) == [Text("One\u2028line."), Text(""), Text("<ENT_0> is a word.")]


@pytest.mark.parametrize(
    ("read", "name", "content", "message"),
    [
        (read_graphs, "a.jsonl", "", "a.jsonl: the file is empty"),
        (read_texts, "a.jsonl", "\n \n", "a.jsonl: the file holds no texts"),
        (read_graphs, "a.jsonl", JSON_LINES + '{"triples": [\n', "line 3: broken JSON"),
        (read_graphs, "a.json", CYCLEGT[:-40], "broken JSON"),
        (read_graphs, "a.xml", XML[:-5], "line 2: broken XML"),
        (read_graphs, "a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "its own entities"),
        (read_graphs, "a.xml", LAUGHS, "its own entities"),
        (read_graphs, "a.xml", '<!DOCTYPE a [<!ENTITY b SYSTEM "b.txt">]><a>&b;</a>', "entities"),
        (read_graphs, "a.jsonl", '{"triples": [["a", "b", NaN]]}', "a string or a number"),
        (read_graphs, "a.jsonl", json.dumps({"triples": [["a", "b", "c" * 301]]}), "limit is 300"),
        (
            read_graphs,
            "a.csv",
            TABLE + "".join(f"c,a,b,{n}\n" for n in range(201)),
            "line 205: 201",
        ),
        (read_graphs, "a.xml", XML.replace("Bern | ", ""), "line 2: a triple has 3 parts"),
        (read_graphs, "a.jsonl", '\n{"triples": [["a", "b"]]}', "line 2: a triple has 3 parts"),
        (read_graphs, "a.jsonl", '{"triples": [["a", "b", null]]}', "a string or a number"),
        (read_graphs, "a.csv", TABLE + "c,Basel,river\n", "line 5: the row has 3 cells"),
        (read_graphs, "a.csv", TABLE + "c,Basel,river,\n", "line 5: the object is missing"),
        (read_graphs, "a.csv", TABLE.replace('"', ""), "line 3: the row has 5 cells"),
        (read_graphs, "a.csv", "a,b\na,c\n", "no header with subject, relation and object"),
        (read_graphs, "a.csv", TABLE.encode("latin-1"), "line 2: not UTF-8"),
        (read_graphs, "a.jsonl", '{"text": "Hello."}', "found a text"),
        (read_graphs, "a.txt", "Hello.", "a .txt file holds texts"),
        (read_texts, "a.jsonl", '{"triples": []}', "line 1: expected a text, but found a graph"),
        (
            read_texts,
            "a.txt",
            '{"triples": []}',
            "line 1: expected a plain text, but found a graph",
        ),
        (read_texts, "a.csv", TABLE, "no header with 'text'"),
        (
            read_pairs,
            "a.csv",
            "name,r,text\na,b," + "x" * 2001,
            "line 2: 2,001 characters in a text",
        ),
        (read_texts, "a.json", CYCLEGT.replace("ENT_2", "ENT_9"), "do not fit together"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_files_name_their_cause(tmp_path, read, name, content, message):
    with pytest.raises(InputError) as caught:
        read(saved(tmp_path, name, content))
    assert name in str(caught.value)
    assert message in str(caught.value)


names = st.text(
    st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1, max_size=8
)
names = names.map(lambda name: unicodedata.normalize("NFC", name).strip()).filter(bool)
graphs = st.lists(st.tuples(names, names, names), min_size=1, max_size=4, unique=True).map(tuple)


@given(st.lists(graphs, min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_names_survive_json_and_tables(tmp_path_factory, written, separator):
    folder = tmp_path_factory.mktemp("graphs")
    lines = "\n".join(json.dumps({"triples": graph}, ensure_ascii=False) for graph in written)
    assert read_graphs(saved(folder, "a.jsonl", lines)) == written
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["graph", "subject", "relation", "object"])
        writer.writerows([n, *triple] for n, graph in enumerate(written) for triple in graph)
    assert read_graphs(folder / "a.csv") == written


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("split", "sizes"), [("train", (6940, 18102)), ("dev", (872, 2268)), ("test", (1862, 4928))]
)
def test_webnlg_has_its_published_size(split, sizes):
    texts, graphs = unpair(load_webnlg(split))
    assert (len(graphs), len(texts)) == sizes


@pytest.mark.real_data
def test_halves_share_no_entry():
    entries = [e._replace(graph=n, texts=(n, n)) for n, e in enumerate(load_webnlg("dev"))]
    texts, graphs = unpair(entries, halves=True)
    assert set(texts).isdisjoint(graphs)
    assert len(set(texts)) == len(graphs) == 436
