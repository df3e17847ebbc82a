"""Brings JSON and the layouts of tables to one form: `{"triples": ..., "text": ...}`."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from cyclekeras.errors import InputError, located
from cyclekeras.graph_text.corpus import MAX_TRIPLES, as_graph, as_triple
from cyclekeras.io.headers import Hints
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.table import Table
from cyclekeras.io.text import JSON_SUFFIXES, FilePath, JSONNumber, json_records, suffix_of

type Record = dict[str, Any]

FACTS = "Facts"  # No key of the user's, for those are in lower case.
_PARTS = ("subject", "relation", "object")
RELATION_COLUMNS = ("relation", "predicate", "property", "p", "r")
_LAYOUTS = [
    (subject, relation, object_)
    for subject, object_ in map(str.split, ["subject object", "head tail", "source target", "s o"])
    for relation in RELATION_COLUMNS
]
_TEXTS = ("text", "ref", "sentence")
_NAMES = ("name", "entity", "subject", "title", "label")
_EMPTY = (None, "", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")


def read_records(
    path: FilePath, options: ReadOptions, graphs: bool, texts: bool
) -> Iterator[tuple[int, Record]]:
    """A record for each graph, text or pair, with its line.

    Where the file draws no bounds around a graph, a subject's triples come as `FACTS`.
    """
    is_json = suffix_of(path) in JSON_SUFFIXES
    rows = json_records(path) if is_json else _table_rows(path, options, graphs)
    return as_records(rows, path, graphs, texts)


def as_records(
    rows: Iterable[tuple[int, Record]], path: FilePath, graphs: bool, texts: bool
) -> Iterator[tuple[int, Record]]:
    """The same for numbered rows from anywhere."""
    groups: dict[Any, tuple[int, Record]] = {}
    for line, row in rows:
        record = {key.lower(): value for key, value in row.items()}
        try:
            if record.get("relations") is not None and not record.get("triples"):
                record = _from_cyclegt(record)
            if texts and "text" not in record:
                record = {"text" if key in _TEXTS else key: value for key, value in record.items()}
            if "triples" in record or not graphs:
                yield line, record
            elif not (layout := next((c for c in _LAYOUTS if record.keys() >= {*c}), None)):
                if (triples := _attributes(row, record, texts)) != []:
                    yield (
                        line,
                        record | ({"triples" if texts else FACTS: triples} if triples else {}),
                    )
            else:
                cells = [record[key] for key in layout]
                if "" in cells or record.get("graph") == "":
                    raise InputError(f"the {(*_PARTS, 'graph')[[*cells, ''].index('')]} is missing")
                field = "triples" if texts or "graph" in record else FACTS
                key = str(record.get("graph", texts or cells[0])), texts and str(record.get("text"))
                triples = groups.setdefault(key, (line, record | {field: []}))[1][field]
                triples.append(as_triple(cells))
                if field == "triples" and len(triples) > MAX_TRIPLES:
                    triples[:] = as_graph(triples)
        except InputError as error:
            raise InputError(str(error), path, line) from None
    yield from groups.values()


def id_of(record: Record) -> Any:
    """The `id` of a row as it was given, or None. Triples gathered from many rows have none."""

    def as_given(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: as_given(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(as_given, value)]
        return json.loads(value) if isinstance(value, JSONNumber) else value

    gathered = FACTS in record or any(record.keys() >= {*layout} for layout in _LAYOUTS)
    return None if gathered and "text" not in record else as_given(record.get("id"))


def _table_rows(path: FilePath, options: ReadOptions, graphs: bool) -> Iterator[tuple[int, Record]]:
    def is_header(cells: list[str]) -> bool | None:
        names = {*map(str.lower, cells)}
        return bool(names & {*_TEXTS, "triples"}) or any(map(names.issuperset, _LAYOUTS)) or None

    # Only three columns can do without names.
    table = Table(path, options, Hints(is_header, lambda cells: len(cells) != 3 or None))
    has_text = {*map(str.lower, table.names or ())} & {*_TEXTS}
    if not (table.names or table.width == 3 if graphs else has_text):
        wanted = "subject, relation and object, or a name and attributes" if graphs else "'text'"
        raise InputError(f"no header with {wanted}", path)
    names = table.names or _PARTS
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"more than one column is called {twice[0]!r}", path)
    # A first column without a name holds a data frame's index: row numbers, or else names.
    if not names[0] and not all(row.cells[0].isdecimal() for row in table.rows):
        names = ["entity", *names[1:]]
    header = [*map(str.lower, table.names or ())]
    # The header comes again where two files were joined.
    for line, cells in (row for row in table.rows if [*map(str.lower, row.cells)] != header):
        row: Record = {name: cell for name, cell in zip(names, cells, strict=True) if name}
        with located(path, line):
            for name, cell in row.items():
                if name.lower() in _TEXTS and not graphs:
                    row[name] = getattr(cell, "as_written", cell)
                elif name.lower() == "id" and not graphs:
                    continue
                elif cell.startswith("[") and name.lower() not in _TEXTS:
                    with contextlib.suppress(ValueError, RecursionError):
                        row[name] = json.loads(cell, parse_float=str)
                elif "\n" in cell and graphs and name.lower() not in _TEXTS:
                    raise InputError(f"the {name} spans several lines; is a quote left open?")
        yield line, row


def _attributes(row: Record, record: Record, texts: bool) -> list[Any] | None:
    """The triples of a row that describes one entity, or None if it describes none."""
    if isinstance(record.get("mr"), str):  # The E2E corpus: name[The Mill], eatType[pub]
        row = dict(re.findall(r"(\w[\w ]*)\[(.*?)\]", record["mr"]))
    if {"subject", "object"} <= record.keys():
        raise InputError("there is a subject and an object, but no relation")
    keys = [key for key in row if key.lower() not in (*_TEXTS, "entities")]
    named = [key for name in _NAMES for key in keys if key.lower() == name]
    if len(keys) < 2 or not (named or texts or not record.keys() & {*_TEXTS}):
        return None
    subject = (named or keys)[0]
    if row[subject] in (None, ""):
        raise InputError(f"the {subject} is missing")
    values = {key: row[key] if isinstance(row[key], list) else [row[key]] for key in keys}
    return [
        (row[subject], key, str(value).lower() if isinstance(value, bool) else value)
        for key in keys
        for value in values[key]
        if key != subject and value not in _EMPTY
    ]


def _from_cyclegt(record: Record) -> Record:
    """CycleGT keeps names as lists of words, and writes `<ENT_0>` for them in the text."""

    def name(words: Any) -> Any:
        return " ".join(words) if isinstance(words, list) else words

    try:
        entities = [name(words) for words in record.get("entities", [])]
        plain = {"triples": [[name(part) for part in triple] for triple in record["relations"]]}
        if "text" not in record:
            return plain
        text = re.sub(r"<ENT_(\d+)>", lambda match: entities[int(match[1])], record["text"])
    except (TypeError, IndexError):
        raise InputError("the relations, entities and <ENT_n> marks do not fit together") from None
    return plain | {"text": text, "entities": sorted(entities)}
