"""JSON in the served graph, against Python's `json`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

tf = pytest.importorskip("tensorflow")
from cyclekeras.graph_text.export import json_rows  # noqa: E402

NAME = st.text('a"\\/bnu0[], \n\t\0\x1f\x7fé茶😀\ufeff\uffff\u0301', max_size=6) | st.text(
    max_size=3
)
GRAPH = st.lists(st.lists(NAME, min_size=3, max_size=3), max_size=3)


@tf.function(reduce_retracing=True, autograph=False)
def format_triples(triples, rows):
    return json_rows.by_row(
        json_rows.listed(*map(json_rows.quoted, tf.unstack(triples, 3, 1))), rows, 3
    )


def parse(rows, pattern):
    names, valid = json_rows.parse_strings(tf.constant(rows, tf.string), pattern)
    rows = zip(names.to_list(), valid.numpy(), strict=True)
    return [[name.decode() for name in row] if fine else None for row, fine in rows]


def names_by_python(row):
    try:
        names = json.loads(row) if row.strip(" \t\r\n") else []
        return [name.encode().decode() for name in names] if isinstance(names, list) else None
    except (ValueError, AttributeError):
        return None


@settings(max_examples=100)
@given(st.lists(GRAPH, max_size=3), st.booleans(), st.sampled_from([None, 1, "\t"]))
def test_any_character_arrives(graphs, ensure_ascii, indent):
    rows = [json.dumps(graph, ensure_ascii=ensure_ascii, indent=indent) for graph in graphs]
    flat = [[name for triple in graph for name in triple] for graph in graphs]
    assert parse(rows, json_rows.TRIPLES) == flat


@settings(max_examples=100)
@given(st.lists(st.lists(st.sampled_from([
    '"', ",", '","', "\\", "\\/", "u", "n", "\n", " ", "]", "1", "\\u00E9", "\\ud83d", "\\uDE00",
]), max_size=5), min_size=10, max_size=10))  # fmt: skip
def test_just_what_python_reads_as_a_list_of_strings_is_accepted(rows):
    rows = [form % "".join(row) for row in rows for form in ('["%s"]', "[%s]", "%s")]
    assert parse(rows, json_rows.NAMES) == [*map(names_by_python, rows)]


def test_a_graph_needs_triples_and_utf_8():
    rows = ['[["a", "b"]]', '["a", "b", "c"]', '[["a", "b", "c"],]', b'[["a", "b", "\xff"]]']
    assert parse(rows, json_rows.TRIPLES) == [None] * 4


@given(st.lists(NAME.filter(bool), min_size=6, max_size=6))
def test_any_character_comes_back(names):
    first, second = names[:3], names[3:]
    rows = format_triples(tf.constant([first, second, second]), tf.constant([0, 0, 1]))
    assert [*map(json.loads, rows.numpy())] == [[first, second], [second], []]
