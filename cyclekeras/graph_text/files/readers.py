"""Reads graphs, texts and pairs. The file's ending chooses the format."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import (
    Entry,
    Graph,
    Text,
    as_document,
    as_graph,
    as_paired_text,
    as_text,
    entities_of,
    in_graphs,
)
from cyclekeras.graph_text.files.records import FACTS, Record, id_of, read_records
from cyclekeras.graph_text.files.webnlg_xml import parse_webnlg
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.table import TABLE_SUFFIXES
from cyclekeras.io.text import FilePath, read_text, suffix_of

_RECORDS = tuple(suffix for suffix in TABLE_SUFFIXES if suffix != ".txt")
RDF_SUFFIXES = (".ttl", ".nt")


def read_graphs(path: FilePath, options: ReadOptions = NO_OPTIONS) -> list[Graph]:
    """Graphs from a table, JSON Lines, Turtle, N-Triples, WebNLG XML or CycleGT JSON, in order.

    >>> _ = open("people.csv", "w").write("name,birthPlace\\nAda,London\\n")
    >>> ck.data.read_graphs("people.csv")
    [(Triple(subject='Ada', relation='birthPlace', object='London'),)]
    """
    return [graph for _, graph in read_graph_rows(path, options)]


def read_graph_rows(path: FilePath, options: ReadOptions) -> list[tuple[Any, Graph]]:
    """Each graph after the `id` of its row, which may be None."""
    suffix = _suffix(path, "graphs", (*_RECORDS, *RDF_SUFFIXES, ".xml"))
    if suffix in RDF_SUFFIXES:
        from cyclekeras.graph_text.files.rdf import parse_rdf  # Slow to import.

        rows = [(None, graph) for graph in parse_rdf(read_text(path), path, options.language)]
    elif suffix == ".xml":
        rows = [(None, entry.graph) for entry in parse_webnlg(read_text(path), path)]
    else:
        records = read_records(path, options, graphs=True, texts=False)
        found = _converted(records, lambda r: (id_of(r), record_graphs(r)), path)
        rows = [(id_, graph) for id_, graphs in found for graph in graphs]
    return _some(rows, "graphs", path)


def read_texts(path: FilePath, options: ReadOptions = NO_OPTIONS) -> list[Text]:
    """Texts from `.txt`, a table, JSON Lines, WebNLG XML or CycleGT JSON. Blank lines are kept.

    >>> _ = open("texts.txt", "w").write("Ada was born in London.\\n")
    >>> ck.data.read_texts("texts.txt")
    [Text(text='Ada was born in London.', entities=())]
    """
    return [as_text(text) for _, text in read_text_rows(path, options)]


def read_text_rows(path: FilePath, options: ReadOptions) -> list[tuple[Any, Text]]:
    """Each text as it is written, after the `id` of its row, which may be None."""
    suffix = _suffix(path, "texts", (".txt", *_RECORDS, ".xml"))
    if suffix == ".txt":
        lines = read_text(path).removesuffix("\n").split("\n")
        rows = _converted(enumerate(lines, 1), lambda line: (None, _plain_text(line)), path)
    elif suffix == ".xml":
        rows = [(None, t) for entry in parse_webnlg(read_text(path), path) for t in entry.texts]
    else:
        records = read_records(path, options, graphs=False, texts=True)
        rows = _converted(records, lambda r: (id_of(r), as_document(r)), path)
    return _some(rows, "texts", path)


def read_pairs(path: FilePath, options: ReadOptions = NO_OPTIONS) -> list[Entry]:
    """Each distinct graph with all its texts. An empty text makes no pair.

    >>> _ = open("pairs.csv", "w").write("name,home,text\\nAda,Kent,Ada is in Kent.\\nBo,Ely,\\n")
    >>> [entry.texts for entry in ck.data.read_pairs("pairs.csv")]
    [(Text(text='Ada is in Kent.', entities=('Ada', 'Kent')),)]
    """
    if _suffix(path, "pairs", (*_RECORDS, ".xml")) == ".xml":
        entries = [entry for entry in parse_webnlg(read_text(path), path) if entry.texts]
    else:
        texts_of: dict[Graph, list[Text]] = {}
        records = read_records(path, options, graphs=True, texts=True)
        for graph, (text, names) in _converted(
            records, lambda r: (as_graph(r), as_paired_text(r)), path
        ):
            if text:
                texts_of.setdefault(graph, []).append(Text(text, names or entities_of(graph)))
        entries = [Entry(graph, tuple(texts)) for graph, texts in texts_of.items()]
    return _some(entries, "pairs", path)


def _suffix(path: FilePath, wanted: str, known: tuple[str, ...]) -> str:
    if (suffix := suffix_of(path)) not in known:
        usual = {".txt": "texts", **dict.fromkeys(RDF_SUFFIXES, "graphs")}.get(suffix)
        found = f"a {suffix} file holds {usual}" if usual else "unknown file ending"
        raise InputError(f"{found}; {wanted} come in {', '.join(known)}", path)
    return suffix


def _some[Item](items: list[Item], wanted: str, path: FilePath) -> list[Item]:
    if not items:
        raise InputError(f"the file holds no {wanted}", path)
    return items


def _converted[Item](
    records: Iterable[tuple[int, Any]], convert: Callable[[Any], Item], path: FilePath
) -> list[Item]:
    items = []
    for line, record in records:
        try:
            items.append(convert(record))
        except InputError as error:
            raise InputError(str(error), path, line) from None
    return items


def record_graphs(record: Record) -> list[Graph]:
    return in_graphs(record[FACTS]) if FACTS in record else [as_graph(record)]


def _plain_text(line: str) -> Text:
    if re.match(r'\s*\{\s*"(triples|text|entities)"\s*:', line):
        found = "a graph" if '"text"' not in line else "JSON; name such a file .jsonl"
        raise InputError(f"expected a plain text, but found {found}")
    return as_document(line)
