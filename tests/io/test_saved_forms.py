"""Properties of every reader: how a file was saved does not matter, and damage is named."""

import csv
import dataclasses
import io
import json
import unicodedata
from xml.sax.saxutils import escape

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cyclekeras.data import Text, read_array, read_graphs, read_pairs, read_texts
from cyclekeras.errors import InputError
from cyclekeras.io.conditional_tables import NamedTable, read_conditional_table
from cyclekeras.io.targets import read_targets

WORDS = [
    "Zürich",
    "naïve",
    "Việt Nam",
    "Йошкар-Ола",
    "北京",
    "한국",
    "Αθήνα",
    "दिल्ली",
    "عمّان",
    "が",
]
NAMES = st.sampled_from([*WORDS, "Aare, the", "a;b", 'the "old" town', "R&D <b>", "</s>"])
NUMBERS = st.integers(-(10**7), 10**7).map(lambda hundredths: hundredths / 100)


@dataclasses.dataclass
class Habits:
    """How someone's programs write a file."""

    mark: str
    line_end: str
    form: str
    separator: str
    quoting: int
    title: str
    case: str
    blank_after: int

    def save(self, path, text):
        text = self.mark + unicodedata.normalize(self.form, text).replace("\n", self.line_end)
        path.write_bytes(text.encode())
        return path

    def save_table(self, path, header, rows):
        def spelt(cell):
            comma = self.separator == ";" and isinstance(cell, float)
            return str(cell).replace(".", ",") if comma else cell

        rows = [[*map(spelt, row)] for row in rows]
        rows.insert(self.blank_after + 1, [])
        header = [getattr(name, self.case)() for name in header]
        options = {"delimiter": self.separator, "quoting": self.quoting, "lineterminator": "\n"}
        csv.writer(text := io.StringIO(), **options).writerows([header, *rows])
        return self.save(path, self.title + text.getvalue())


HABITS = st.builds(
    Habits,
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["NFC", "NFD"]),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "Survey of 2020\n", "Отчёт\n\n", "# Source: survey\n# Week 3\n"]),
    st.sampled_from(["lower", "upper", "title"]),
    st.integers(0, 4),
)
many = settings(max_examples=100)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forms")


@many
@given(HABITS, st.lists(st.tuples(NUMBERS, NUMBERS, NAMES), min_size=1, max_size=5))
def test_tables(folder, habits, rows):
    path = habits.save_table(folder / "a.csv", ["größe", "вес", "kind"], rows)
    table = read_array(path, "kind", ["вес", "größe"])
    assert table.values.tolist() == [[b, a] for a, b, _ in rows]
    assert table.labels.tolist() == [name for *_, name in rows]


@many
@given(HABITS, st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=5))
def test_values_of_y(folder, habits, rows):
    path = habits.save_table(folder / "a.csv", ["a", "b"], rows)
    assert read_targets(path, "values").values.tolist() == [*map(list, rows)]


@many
@given(HABITS, st.lists(NAMES, min_size=1, max_size=5), st.booleans())
def test_labels(folder, habits, labels, known):
    habits.separator = "," if "a;b" not in labels else ";"
    habits.quoting = csv.QUOTE_ALL if "Aare, the" in labels else habits.quoting
    path = habits.save_table(folder / "a.csv", ["label"], zip(labels))
    assert read_targets(path, "labels", labels if known else ()).tolist() == labels


@many
@given(HABITS, st.lists(NAMES, min_size=2, max_size=4, unique=True), st.randoms())
def test_conditional_tables(folder, habits, names, random):
    values = [[random.randrange(1000) / 1000 for _ in range(2)] for _ in names]
    rows = [[name, *row] for name, row in zip(names, values, strict=True)]
    table = read_conditional_table(habits.save_table(folder / "a.csv", ["x", "wet", "é"], rows))
    table = table.ordered_like(NamedTable(np.array(values), names[::-1], ["é", "wet"]))
    assert table.values.tolist() == np.flip(values).tolist()


GRAPHS = st.lists(st.tuples(NAMES, NAMES, NAMES), min_size=1, max_size=3, unique=True).map(tuple)


@many
@given(HABITS, st.lists(GRAPHS, min_size=1, max_size=3))
def test_tables_of_triples(folder, habits, graphs):
    rows = [[number, *triple] for number, graph in enumerate(graphs) for triple in graph]
    path = habits.save_table(folder / "a.csv", ["graph", "subject", "relation", "object"], rows)
    assert read_graphs(path) == graphs


@given(HABITS, st.dictionaries(GRAPHS, st.lists(NAMES, min_size=1).map(" ".join), min_size=1))
def test_pairs_and_their_two_sides(folder, habits, pairs):
    keys = [getattr(key, habits.case)() for key in ("triples", "text")]
    records = [dict(zip(keys, pair, strict=True)) for pair in pairs.items()]
    lines = "\n\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    entries = "\n".join(
        "<entry>"
        + "".join(f"<mtriple>{escape(' | '.join(triple))}</mtriple>" for triple in graph)
        + f"<lex>{escape(text)}</lex></entry>"
        for graph, text in pairs.items()
    )
    for name, content in {"a.jsonl": lines, "a.xml": f"<entries>{entries}</entries>"}.items():
        path = habits.save(folder / name, content)
        assert read_graphs(path) == list(pairs)
        assert [text.text for text in read_texts(path)] == list(pairs.values())
        assert {entry.graph: entry.texts[0].text for entry in read_pairs(path)} == pairs
    path = habits.save(folder / "a.txt", "\n".join(pairs.values()))
    assert read_texts(path) == [*map(Text, pairs.values())]


def binary(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


SAMPLES = [
    (read_array, "a.csv", b'a,b\n1.5,"2"\n-3,4e2\n'),
    (read_array, "a.npy", binary(lambda file: np.save(file, np.eye(2)))),
    (read_array, "a.npz", binary(lambda file: np.savez_compressed(file, x=np.eye(2), y=[0, 1]))),
    (read_array, "a-idx3-ubyte", b"\0\0\x08\x02\0\0\0\x02\0\0\0\x02abcd"),
    (
        lambda path: read_array(path.parent),
        "pictures/a.png",
        binary(lambda file: Image.new("RGB", (2, 2)).save(file, "PNG")),
    ),
    (read_targets, "a.csv", b",kind\n0,oak\n1,elm\n"),
    (read_targets, "a.csv", b"Trees\n\nkind\noak\nelm\n"),
    (read_targets, "a.txt", b"oak\nelm\n"),
    (read_conditional_table, "a.csv", b",0,1\n0,1/4,25%\n2,0.75,0.75\n"),
    (read_graphs, "a.tsv", b"graph\tsubject\trelation\tobject\n1\ta\tb\tc\n"),
    (read_graphs, "a.ttl", b'@prefix : <x:> . :a :b "c"@en, 1.5 ; :d [ :e ( :f ) ] .'),
    (read_graphs, "a.nt", b'<x:a> <x:b> "\\u00e9"^^<x:c> .\n_:d <x:e> <x:f> .\n'),
    (read_pairs, "a.jsonl", b'{"triples": [["a", "b", 1]], "text": "a", "entities": ["a"]}'),
    (
        read_pairs,
        "a.json",
        b'[{"relations": [[["a"], "b", ["c"]]], "text": "<ENT_0>", "entities": [["a"]]}]',
    ),
    (read_pairs, "a.xml", b"<entry><mtriple>a | b | c</mtriple><lex>a &amp; c</lex></entry>"),
]
DAMAGE = st.binary(max_size=2) | st.text(',;"\n\\[]{}<>/.0-#', max_size=3).map(str.encode)


@pytest.mark.parametrize(("read", "name", "content"), SAMPLES, ids=[name for _, name, _ in SAMPLES])
@many
@given(st.data())
def test_a_damaged_file_is_read_or_named_but_never_crashes(folder, read, name, content, data):
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 2, 5, len(content)]))
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content[:start] + data.draw(DAMAGE) + content[end:])
    try:
        read(path)
    except InputError as error:
        assert path.name in str(error)
