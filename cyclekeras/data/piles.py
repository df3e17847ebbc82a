"""Encodes whole collections, learns their vocabulary, and draws unpaired batches from them."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from cyclekeras.data.codec import Codec, Features, Names
from cyclekeras.data.corpus import Graph, Text, entities_of
from cyclekeras.data.kit import Kit, Strings, pad_rows, trim
from cyclekeras.data.tokens import spell_entities, spell_relations, tokenize
from cyclekeras.data.vocabulary import FIRST_WORD, Vocabulary, by_frequency
from cyclekeras.errors import InputError

Item = TypeVar("Item")

LENGTH_STEP = 4
"""Lengths go up to a multiple of this: the matrix library keeps a kernel for every shape."""

_CHUNK_ROWS = 128
_CHUNK_COST = 128 * 20**2
_WINDOW_BATCHES = 50


def text_size(text: Text) -> int:
    """Roughly the number of nodes that a text's graph has."""
    return len(text.entities) + len(text.text) // 40


def graph_size(graph: Graph) -> int:
    """Roughly the number of nodes."""
    return 2 * len(graph)


def chunks(items: Sequence[Item], size: Callable[[Item], int]) -> Iterator[list[int]]:
    """The items' positions in groups of like size. Large items get small groups, to save memory."""
    group: list[int] = []
    for position in sorted(range(len(items)), key=lambda i: size(items[i])):
        if len(group) == _CHUNK_ROWS or len(group) * size(items[position]) ** 2 > _CHUNK_COST:
            yield group
            group = []
        group.append(position)
    if group:
        yield group


def encode_texts(codec: Codec, texts: Sequence[Text]) -> tuple[Features, Names]:
    """One chunk of texts."""
    entities = pad_rows([text.entities for text in texts], "", object)
    return codec.encode_texts(codec.kit.strings([text.text for text in texts]), entities)


def encode_graphs(codec: Codec, graphs: Sequence[Graph]) -> tuple[Features, Names]:
    """One chunk of graphs."""
    return codec.encode_graphs(pad_rows(graphs, ("", "", ""), object))


def pad_to(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Add zeros at the end of each axis."""
    return np.pad(values, [(0, new - old) for old, new in zip(values.shape, shape, strict=True)])


@dataclasses.dataclass(frozen=True)
class Pile:
    """The features of a collection, a row for each item, sorted by size."""

    features: Features

    @classmethod
    def of_texts(cls, codec: Codec, texts: Sequence[Text]) -> "Pile":
        """Leaves out texts that mention fewer than two entities: they hold no triple to learn."""
        features = _encode_all(encode_texts, codec, texts, text_size)
        tokens = features["tokens"]
        first = tokens.min(axis=1, keepdims=True)
        usable = ((tokens < 0) & (tokens != first)).any(axis=1)
        if not usable.any():
            raise InputError(
                "no text mentions two entities; list each text's entities, or use texts that "
                "name the entities of the graphs"
            )
        return cls(features).rows(usable)._sorted_by("tokens")

    @classmethod
    def of_graphs(cls, codec: Codec, graphs: Sequence[Graph]) -> "Pile":
        """Leaves out empty graphs."""
        if not any(graphs):
            raise InputError("no graph has a triple")
        features = _encode_all(encode_graphs, codec, [g for g in graphs if g], graph_size)
        return cls(features)._sorted_by("relations")

    def __len__(self) -> int:
        return len(self.features["entity_words"])

    def rows(self, index: Any) -> "Pile":
        """A selection of rows."""
        return Pile({name: values[index] for name, values in self.features.items()})

    def trimmed(self) -> "Pile":
        """Without the padding that no row needs."""
        features = dict(self.features)
        entities = trim(np, features["entity_words"][:, :, 0]).shape[1]
        features["entity_words"] = trim(np, features["entity_words"][:, :entities], LENGTH_STEP)
        if "tokens" in features:
            features["tokens"] = trim(np, features["tokens"], LENGTH_STEP)
        else:
            triples = trim(np, features["relations"]).shape[1]
            for name in ("subjects", "relations", "objects", "relation_words"):
                features[name] = features[name][:, :triples]
            features["relation_words"] = trim(np, features["relation_words"], LENGTH_STEP)
        return Pile(features)

    def batches(self, size: int, rng: np.random.Generator, tight: bool) -> Iterator[Features]:
        """Endless full batches of rows of like size, going through the pile in shuffled passes."""
        passes = itertools.chain.from_iterable(
            rng.permutation(len(self)) for _ in itertools.count()
        )
        count = max(1, min(_WINDOW_BATCHES, len(self) // size))
        while True:
            window = np.sort(np.fromiter(passes, int, count * size)).reshape(count, size)
            for index in rng.permutation(window):
                yield (self.rows(index).trimmed() if tight else self.rows(index)).features

    def _sorted_by(self, name: str) -> "Pile":
        entities = (self.features["entity_words"][:, :, 0] != 0).sum(axis=1)
        return self.rows(np.lexsort(((self.features[name] != 0).sum(axis=1), entities)))


def epoch_steps(texts: Sequence[Any], graphs: Sequence[Any], batch_size: int) -> int:
    """The number of batches in a pass over the larger collection."""
    return math.ceil(max(len(texts), len(graphs)) / batch_size)


def unpaired_batches(
    texts: Pile, graphs: Pile, size: int, seed: int = 0, shapes: int | None = None
) -> Iterator[tuple[Features, Features]]:
    """Endless (texts, graphs) batches, each side drawn on its own.

    Args:
        shapes: Pad to at most this many distinct shapes, since XLA compiles each. With None, every
            batch is as small as its rows allow.
    """
    rng = np.random.default_rng(seed)
    count = min(shapes or 1, len(texts), len(graphs))

    def by_size(pile: Pile) -> list[Iterator[Features]]:
        buckets = [pile.rows(rows).trimmed() for rows in np.array_split(range(len(pile)), count)]
        return [bucket.batches(size, rng.spawn(1)[0], shapes is None) for bucket in buckets]

    text_streams, graph_streams = by_size(texts), by_size(graphs)
    while True:
        for bucket in rng.permutation(count):
            yield next(text_streams[bucket]), next(graph_streams[bucket])


def learn_vocabulary(texts: Sequence[Text], graphs: Sequence[Graph], least: int = 2) -> Vocabulary:
    """Count each collection on its own. A word needs `least` uses to get an id."""
    kit = Kit()
    relations = Counter(relation for graph in graphs for _, relation, _ in graph)
    entities = Counter(name for graph in graphs for s, _, o in graph for name in (s, o))
    listed = Counter(name for text in texts for name in text.entities)
    if not relations:
        raise InputError("no graph has a triple")
    everything = _count_words(kit, kit.strings([text.text for text in texts] or [""]))
    relation_names = by_frequency(relations)
    draft = Vocabulary(
        list(everything),
        len(everything),
        relation_names,
        [relations[name] for name in relation_names],
        by_frequency(entities),
    )
    # Words inside mentions are copied, never written, so they are not worth a place in the softmax.
    tokens = Pile.of_texts(Codec(draft), texts).features["tokens"]
    ids, counts = np.unique(tokens[tokens >= FIRST_WORD] - FIRST_WORD, return_counts=True)
    spoken = by_frequency(
        Counter({draft.words[i]: n for i, n in zip(ids, counts, strict=True)}), least
    )
    in_names = _count_words(
        kit, spell_entities(kit, kit.strings(list((entities + listed).elements())))
    )
    in_relations = _count_words(kit, spell_relations(kit, kit.strings(relation_names)))
    words = dict.fromkeys([*spoken, *by_frequency(in_relations), *by_frequency(in_names, least)])
    nodes = np.mean([len(graph) + len(entities_of(graph)) for graph in graphs if graph])
    pace = float(np.count_nonzero(tokens) / len(tokens) / nodes)
    return dataclasses.replace(draft, words=list(words), spoken=len(spoken), tokens_per_node=pace)


def _count_words(kit: Kit, strings: Strings) -> Counter[str]:
    distinct, index = kit.unique(strings)
    tokens = tokenize(kit, distinct)
    uses = np.broadcast_to(np.bincount(index)[:, None], tokens.index.shape)
    counts = np.bincount(tokens.index.ravel(), uses.ravel())
    return Counter({word: int(n) for word, n in zip(tokens.words, counts, strict=True) if word})


def _encode_all(
    encode: Callable[[Codec, list[Item]], tuple[Features, Names]],
    codec: Codec,
    items: Sequence[Item],
    size: Callable[[Item], int],
) -> Features:
    if not items:
        raise InputError("the collection is empty")
    parts = [encode(codec, [items[i] for i in chunk])[0] for chunk in chunks(items, size)]
    features = {}
    for name in parts[0]:
        shape = np.max([part[name].shape[1:] for part in parts], axis=0)
        features[name] = np.concatenate([pad_to(p[name], (len(p[name]), *shape)) for p in parts])
    return features
