"""Reads graphs, texts and pairs. The file's ending chooses the format."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from cyclekeras.errors import InputError, located
from cyclekeras.graph_text.corpus import Entry, Graph, Text, as_graph, as_text, entities_of
from cyclekeras.graph_text.files.webnlg_xml import parse_webnlg
from cyclekeras.io.delimited import read_rows, read_text

Item = TypeVar("Item")
FilePath = str | os.PathLike[str]

_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv")
_RDF = (".ttl", ".nt")
_COLUMNS = ("graph", "subject", "relation", "object")
_PLACEHOLDER = re.compile(r"<ENT_(\d+)>")


def read_graphs(path: FilePath) -> list[Graph]:
    """Graphs from JSON Lines, CSV, TSV, Turtle, N-Triples, WebNLG XML or CycleGT JSON, in order."""
    suffix = _suffix(path, "graphs", (*_JSON, *_TABLES, *_RDF, ".xml"))
    if suffix in _TABLES:
        graphs = _read_triple_table(path)
    elif suffix in _RDF:
        from cyclekeras.graph_text.files.rdf import parse_rdf  # Slow to import.

        graphs = parse_rdf(read_text(path), path)
    elif suffix == ".xml":
        graphs = [entry.graph for entry in parse_webnlg(read_text(path), path)]
    else:
        graphs = _read_json(path, as_graph)
    return _some(graphs, "graphs", path)


def read_texts(path: FilePath) -> list[Text]:
    """Texts from `.txt`, JSON Lines, WebNLG XML or CycleGT JSON. Blank `.txt` lines are kept."""
    suffix = _suffix(path, "texts", (".txt", *_JSON, ".xml"))
    if suffix == ".txt":
        texts = _read_lines(path)
    elif suffix == ".xml":
        texts = [text for entry in parse_webnlg(read_text(path), path) for text in entry.texts]
    else:
        texts = _read_json(path, as_text)
    return _some(texts, "texts", path)


def read_pairs(path: FilePath) -> list[Entry]:
    """Each distinct graph with all its texts, from JSON Lines, WebNLG XML or CycleGT JSON."""
    if _suffix(path, "pairs", (*_JSON, ".xml")) == ".xml":
        entries = [entry for entry in parse_webnlg(read_text(path), path) if entry.texts]
    else:
        texts_of: dict[Graph, list[Text]] = {}
        for graph, text in _read_json(path, lambda record: (as_graph(record), as_text(record))):
            texts_of.setdefault(graph, []).append(
                Text(text.text, text.entities or entities_of(graph))
            )
        entries = [Entry(graph, tuple(texts)) for graph, texts in texts_of.items()]
    return _some(entries, "pairs", path)


def _suffix(path: FilePath, wanted: str, known: tuple[str, ...]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in known:
        usual = {".txt": "texts", **dict.fromkeys(_TABLES + _RDF, "graphs")}.get(suffix)
        found = f"a {suffix} file holds {usual}" if usual else "unknown file ending"
        raise InputError(f"{found}; {wanted} come in {', '.join(known)}", path)
    return suffix


def _some[Item](items: list[Item], wanted: str, path: FilePath) -> list[Item]:
    if not items:
        raise InputError(f"the file holds no {wanted}", path)
    return items


def _read_lines(path: FilePath) -> list[Text]:
    texts = []
    for number, line in enumerate(read_text(path).removesuffix("\n").split("\n"), 1):
        with located(path, number):
            if re.match(r'\s*\{\s*"(triples|text|entities)"\s*:', line):
                found = "a graph" if '"text"' not in line else "JSON; name such a file .jsonl"
                raise InputError(f"expected a plain text, but found {found}")
            texts.append(as_text(line))
    return texts


def _read_json[Item](path: FilePath, convert: Callable[[Any], Item]) -> list[Item]:
    items = []
    for line, record in _json_records(path):
        with located(path, line):
            if not isinstance(record, dict):
                raise InputError(f"expected a JSON object, but found {json.dumps(record)[:60]}")
            record = {key.lower(): value for key, value in record.items()}
            items.append(convert(_from_cyclegt(record) if "relations" in record else record))
    return items


def _json_records(path: FilePath) -> Iterator[tuple[int, Any]]:
    """Each record with its line, from JSON Lines or from one JSON list."""
    text = read_text(path)
    # Numbers stay as they are spelt: 2702.0 and 1.10 are names. NaN is a missing one.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
    listed = re.match(r"\s*\[", text) is not None and text.rstrip().endswith("]")
    position, end = (text.index("[") + 1, text.rindex("]")) if listed else (0, len(text))
    line, counted, gap = 1, 0, re.compile(r"[^\s,]")
    while start := gap.search(text, position, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            record, position = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            where = f" (noticed on line {error.lineno})" if error.lineno != line else ""
            raise InputError(f"broken JSON: {error.msg}{where}", path, line) from None
        except RecursionError:
            raise InputError("broken JSON: nested too deeply", path, line) from None
        yield line, record


def _from_cyclegt(record: dict[str, Any]) -> dict[str, Any]:
    """CycleGT keeps names as lists of words, and writes `<ENT_0>` for them in the text."""

    def name(words: Any) -> Any:
        return " ".join(words) if isinstance(words, list) else words

    try:
        entities = [name(words) for words in record.get("entities", [])]
        plain = {"triples": [[name(part) for part in triple] for triple in record["relations"]]}
        if "text" not in record:
            return plain
        text = _PLACEHOLDER.sub(lambda match: entities[int(match[1])], record["text"])
    except (TypeError, IndexError):
        raise InputError("the relations, entities and <ENT_n> marks do not fit together") from None
    return plain | {"text": text, "entities": sorted(entities)}


def _read_triple_table(path: FilePath) -> list[Graph]:
    rows, _ = read_rows(path)
    names = ([cell.lower() for cell in row.cells] for row in rows)
    start, header = next(((i, h) for i, h in enumerate(names) if set(_COLUMNS) <= set(h)), (0, []))
    if not header:
        raise InputError(f"no header with the columns {', '.join(_COLUMNS)}", path, rows[0].line)
    places = [header.index(column) for column in _COLUMNS]
    graphs: dict[str, Graph] = {}
    for line, cells in rows[start + 1 :]:
        with located(path, line):
            if any(cells[len(header) :]):
                raise InputError("more cells than the header; quote a name that holds a separator")
            key, *triple = values = [cells[i] if i < len(cells) else "" for i in places]
            if not all(values):
                raise InputError(f"the {_COLUMNS[values.index('')]} is missing")
            if [value.lower() for value in values] != list(_COLUMNS):
                graphs[key] = as_graph([*graphs.get(key, ()), triple])
    return list(graphs.values())
