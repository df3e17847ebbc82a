"""Encodes lists of texts and graphs, in chunks of like size."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Graph, Text
from cyclekeras.graph_text.preprocessing.features import Features
from cyclekeras.graph_text.preprocessing.preprocessor import Names, Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import pad_rows, pad_to

Item = TypeVar("Item")

CHUNK_ROWS = 128
CHUNK_COST = 128 * 20**2
"""The most that a chunk's rows times the square of its largest size may come to."""

CHARACTERS_PER_NODE = 40


def text_size(text: Text) -> int:
    """Roughly the number of nodes that a text's graph has."""
    return len(text.entities) + len(text.text) // CHARACTERS_PER_NODE


def graph_size(graph: Graph) -> int:
    """Roughly the number of nodes."""
    return 2 * len(graph)


def size_buckets[Item](
    items: Sequence[Item], size: Callable[[Item], int], rows: int = CHUNK_ROWS
) -> Iterator[list[int]]:
    """The items' positions in groups of like size. Large items get small groups, to save memory."""
    group: list[int] = []
    for position in sorted(range(len(items)), key=lambda i: size(items[i])):
        if len(group) == rows or len(group) * size(items[position]) ** 2 > CHUNK_COST:
            yield group
            group = []
        group.append(position)
    if group:
        yield group


def encode_texts(
    preprocessor: Preprocessor, texts: Sequence[Text], **options: Any
) -> tuple[Features, Names]:
    """One chunk of texts. The options are those of `Preprocessor.encode_texts`."""
    entities = pad_rows([text.entities for text in texts], "", object)
    return preprocessor.encode_texts(
        preprocessor.str_ops.strings([text.text for text in texts]), entities, **options
    )


def encode_graphs(preprocessor: Preprocessor, graphs: Sequence[Graph]) -> tuple[Features, Names]:
    """One chunk of graphs."""
    return preprocessor.encode_graphs(pad_rows(graphs, ("", "", ""), object))


def encode_pairs(
    preprocessor: Preprocessor, pairs: Sequence[tuple[Text, Graph]]
) -> tuple[Features, Names]:
    """One chunk of texts with their graphs, both with the entities in the graph's order."""
    graph, nodes = encode_graphs(preprocessor, [graph for _, graph in pairs])
    texts = [Text(t.text, tuple({n: 0 for s, _, o in g for n in (s, o)})) for t, g in pairs]
    return encode_texts(preprocessor, texts, training=True)[0] | graph, nodes


def encode_all[Item](
    encode: Callable[[Preprocessor, list[Item]], tuple[Features, Names]],
    preprocessor: Preprocessor,
    items: Sequence[Item],
    size: Callable[[Item], int],
) -> Features:
    """The features of any number of items, in the order of their `size_buckets`."""
    if not items:
        raise InputError("the collection is empty")
    parts: list[Any] = [
        encode(preprocessor, [items[i] for i in chunk])[0] for chunk in size_buckets(items, size)
    ]
    features: Any = {}
    for name in parts[0]:
        shape = np.max([part[name].shape[1:] for part in parts], axis=0)
        features[name] = np.concatenate([pad_to(p[name], (len(p[name]), *shape)) for p in parts])
    return features
