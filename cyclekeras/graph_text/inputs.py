"""Texts, graphs and pairs from lists, DataFrames, dicts and `tf.data` of strings."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import (
    Entry,
    Graph,
    Text,
    as_document,
    as_graph,
    as_pair,
    as_text,
    paired_texts,
)
from cyclekeras.graph_text.extraction.documents import for_training, is_large
from cyclekeras.graph_text.files.readers import record_graphs
from cyclekeras.graph_text.files.records import as_records
from cyclekeras.graph_text.files.shards import CorpusCache, Joined
from cyclekeras.io.frames import is_frame
from cyclekeras.training.arguments import (
    is_pipeline,
)

BATCH_SIZE = 32
_RANKS = {"text": 0, "entities": 1, "triples": 2}


@dataclasses.dataclass(frozen=True)
class Collections:
    """What a model learns from. Only `pairs` ties a text to a graph."""

    texts: Sequence[Any] = ()
    graphs: Sequence[Any] = ()
    pairs: Sequence[Any] = ()

    @classmethod
    def of(cls, texts: Any = None, graphs: Any = None, pairs: Any = None) -> Self:
        """Without `graphs`, they are looked for beside the texts, and still drawn apart."""
        if graphs is None and texts is not None:
            texts = graphs = list(texts) if isinstance(texts, Iterator) else texts
            if is_pipeline(texts) and isinstance(texts.element_spec, tuple):
                texts, graphs = texts.map(lambda x, _: x), texts.map(lambda _, y: y)
        return cls(
            training_texts(rows(texts, "text")), rows(graphs, "triples"), rows(pairs, "pairs")
        )

    @property
    def sides(self) -> tuple[Sequence[Any], ...]:
        return self.texts, self.graphs, self.pairs

    def checked(self) -> tuple[Joined, Joined]:
        """All the texts and all the graphs, those of the pairs too."""
        entries = [*map(as_pair, self.pairs)]
        texts = Joined(as_text, self.texts, paired_texts(entries))
        return texts, Joined(as_graph, self.graphs, [entry.graph for entry in entries])

    def epoch_steps(self, batch_size: int | None) -> int:
        """The number of batches in a pass over the largest collection."""
        paired = sum(len(as_pair(pair).texts) for pair in self.pairs)
        return math.ceil(
            max(len(self.texts), len(self.graphs), paired) / (batch_size or BATCH_SIZE)
        )


def rows(data: Any, kind: str) -> Sequence[Any]:
    """A collection of "text", "triples" or "pairs". A pipeline is read once, into a disk cache."""
    if isinstance(data, str):
        raise TypeError("Expected a list, not a single string.")
    if data is None or isinstance(data, CorpusCache):
        return () if data is None else data
    if is_pipeline(data) and data.cardinality() == -1:
        raise InputError("a pipeline of strings is read once; leave out its repeat()")
    if is_frame(data) and hasattr(data, "columns"):
        return _frame_rows(data, kind)
    if is_frame(data):
        data = iter(data)
    elif isinstance(data, list | tuple) and all(map(_is_plain_row, data[:1])):
        return data
    whole = isinstance(data, Mapping) or hasattr(data, "shape")
    found = (row for element in ([data] if whole else data) for row in _unbatched(element, kind))
    if kind == "pairs" or not is_pipeline(data):
        return list(found)
    return CorpusCache(map(as_document if kind == "text" else as_graph, found))


def as_texts(texts: Any) -> list[Text]:
    """Texts to learn from. Long documents come as passages."""
    return [*for_training(map(as_text, rows(texts, "text")))]


def training_texts(texts: Sequence[Any]) -> Sequence[Text]:
    """The same, where a cache stays a cache."""
    if not isinstance(texts, CorpusCache):
        return as_texts(texts)
    return CorpusCache(for_training(map(as_text, texts))) if any(map(is_large, texts)) else texts


def as_documents(texts: Any) -> list[Text]:
    """Texts to extract from, exactly as they are."""
    return [*map(as_document, rows(texts, "text"))]


def as_graphs(graphs: Any) -> list[Graph]:
    return [*map(as_graph, rows(graphs, "triples"))]


def _is_plain_row(element: Any) -> bool:
    is_batch = isinstance(element, Mapping) and isinstance(element.get("text"), list)
    return not is_batch and not any(hasattr(leaf, "shape") for leaf in keras.tree.flatten(element))


def _frame_rows(frame: Any, kind: str) -> list[Any]:
    """A DataFrame may have any layout that a table in a file has."""
    cells = frame.astype(object).where(frame.notna(), "").map(_plain).rename(columns=str)
    numbered = enumerate(cells.to_dict("records"), 1)
    found = [r for _, r in as_records(numbered, "the DataFrame", kind != "text", kind != "triples")]
    return [g for record in found for g in record_graphs(record)] if kind == "triples" else found


def _unbatched(element: Any, kind: str) -> list[Any]:
    """The rows of one element of a pipeline, whether or not that is batched, less any padding."""
    if isinstance(element, Text | Entry):
        return [element]
    if not isinstance(element, Mapping):
        element = {kind: element}
    fields = {name: _plain(value) for name, value in element.items() if name in _RANKS}
    name = next((name for name in (kind, "text") if name in fields), None)
    if name is None:
        raise InputError(f"expected the keys text or triples, but found {list(element)}")
    depth = _depth(fields[name])
    # A graph may also be a line of JSON.
    if depth != _RANKS[name] and depth != 0:
        batch = [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
    else:
        batch = [fields]
    return [_unpadded(row, name) for row in batch]


def _plain(value: Any) -> Any:
    """Tensors, ragged ones and arrays as lists of strings."""
    if hasattr(value, "shape"):
        value = value.to_list() if hasattr(value, "to_list") else np.asarray(value, object).tolist()
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return value.decode() if isinstance(value, bytes) else value


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=1) if isinstance(value, list | tuple) else 0


def _unpadded(row: dict[str, Any], name: str) -> Any:
    if isinstance(line := row[name], str) and line.startswith('{"'):
        return json.loads(line, parse_float=str, parse_int=str)
    lists = {
        key: [x for x in row[key] if x not in ("", ["", "", ""])]
        for key in ("entities", "triples")
        if key in row
    }
    return row | lists
