"""Reads the names of the relations to extract."""

from collections.abc import Iterator
from typing import Any

from cyclekeras.errors import InputError, located
from cyclekeras.graph_text.corpus import as_name
from cyclekeras.graph_text.files.readers import read_graphs
from cyclekeras.graph_text.files.records import RELATION_COLUMNS
from cyclekeras.io.headers import Hints
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.table import TABLE_SUFFIXES, Table
from cyclekeras.io.text import JSON_SUFFIXES, FilePath, json_records, suffix_of

_COLUMNS = (*RELATION_COLUMNS, "relations", "predicates", "properties")
# With no other columns than these, a row describes a relation. With others, it is an entity.
_ABOUT_A_RELATION = {"name", "label", "id", "description", "comment", "domain", "range", ""}


def read_relations(path: FilePath, options: ReadOptions = NO_OPTIONS) -> list[str]:
    """Names from `.txt`, a table's column or a JSON list, or else those that a file's graphs use.

    >>> _ = open("relations.txt", "w").write("birthPlace\\nplace of death\\n")
    >>> ck.data.read_relations("relations.txt")
    ['birthPlace', 'place of death']
    """
    names: list[str] = []
    for line, row in _rows(path, options):
        columns = _COLUMNS + ("name", "label") * (row.keys() <= _ABOUT_A_RELATION)
        value = next((row[column] for column in columns if column in row), None)
        values = value if isinstance(value, list) else [value]
        if "triples" in row or not all(isinstance(name, str) for name in values):
            names = []
            break
        with located(path, line):
            names += [as_name(name) for name in values if name]
        if not values:
            raise InputError("the list of relations is empty", path, line)
    names = names or [triple.relation for graph in read_graphs(path, options) for triple in graph]
    if not names:
        raise InputError("the file holds no relations", path)
    return list(dict.fromkeys(names))


def _rows(path: FilePath, options: ReadOptions) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row by its columns' names, in lower case. A single column needs no name."""
    suffix = suffix_of(path)

    def is_header(cells: list[str]) -> bool | None:
        return any(cell.lower() in _COLUMNS for cell in cells) or (
            False if suffix == ".txt" else None
        )

    if suffix in JSON_SUFFIXES:
        for line, record in json_records(path, "relation"):
            yield line, {key.lower(): value for key, value in record.items()}
    elif suffix in TABLE_SUFFIXES:
        table = Table(path, options, Hints(is_header, lambda cells: len(cells) == 2, labels=True))
        names = [name.lower() for name in table.names or ()]
        if table.width == 1 and names not in (["triples"], ["mr"]):
            names = ["relation"]
        yield from ((line, dict(zip(names, cells, strict=False))) for line, cells in table.rows)
