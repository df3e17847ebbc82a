"""Encodes whole collections, learns their vocabulary, and draws unpaired batches from them."""

import dataclasses
import functools
import itertools
import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from cyclekeras.data.codec import Codec, Features, Names
from cyclekeras.data.corpus import Entry, Graph, Text, as_graph, as_text, entities_of
from cyclekeras.data.corpus_shards import parts
from cyclekeras.data.kit import Kit, Strings, pad_rows, trim
from cyclekeras.data.tokens import spell_entities, spell_relations, tokenize
from cyclekeras.data.vocabulary import FIRST_WORD, Vocabulary, by_frequency
from cyclekeras.errors import InputError

Item = TypeVar("Item")

LENGTH_STEP = 4
"""Lengths go up to a multiple of this: the matrix library keeps a kernel for every shape."""

CHUNK_ROWS = 128
_CHUNK_COST = 128 * 20**2
_WINDOW_BATCHES = 50
_PAIRS_PER_ROW = 25
_NO_USABLE_TEXT = (
    "no text mentions two entities; list each text's entities, or use texts that name the "
    "entities of the graphs"
)
_TRIPLES = ("relations", "subjects", "objects")
_SAME_SECOND_AXIS = [("entity_words", "entity_pieces"), (*_TRIPLES, "relation_words")]


def text_size(text: Text) -> int:
    """Roughly the number of nodes that a text's graph has."""
    return len(text.entities) + len(text.text) // 40


def graph_size(graph: Graph) -> int:
    """Roughly the number of nodes."""
    return 2 * len(graph)


def chunks(
    items: Sequence[Item], size: Callable[[Item], int], rows: int = CHUNK_ROWS
) -> Iterator[list[int]]:
    """The items' positions in groups of like size. Large items get small groups, to save memory."""
    group: list[int] = []
    for position in sorted(range(len(items)), key=lambda i: size(items[i])):
        if len(group) == rows or len(group) * size(items[position]) ** 2 > _CHUNK_COST:
            yield group
            group = []
        group.append(position)
    if group:
        yield group


def encode_texts(codec: Codec, texts: Sequence[Text], **options: Any) -> tuple[Features, Names]:
    """One chunk of texts. The options are those of `Codec.encode_texts`."""
    entities = pad_rows([text.entities for text in texts], "", object)
    return codec.encode_texts(codec.kit.strings([text.text for text in texts]), entities, **options)


def encode_graphs(codec: Codec, graphs: Sequence[Graph]) -> tuple[Features, Names]:
    """One chunk of graphs."""
    return codec.encode_graphs(pad_rows(graphs, ("", "", ""), object))


def encode_pairs(codec: Codec, pairs: Sequence[tuple[Text, Graph]]) -> tuple[Features, Names]:
    """One chunk of texts with their graphs, both with the entities in the graph's order."""
    graph, nodes = encode_graphs(codec, [graph for _, graph in pairs])
    texts = [Text(t.text, tuple({n: 0 for s, _, o in g for n in (s, o)})) for t, g in pairs]
    return encode_texts(codec, texts, training=True)[0] | graph, nodes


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
        if not (pile := _usable_texts(codec, texts)):
            raise InputError(_NO_USABLE_TEXT)
        return pile._sorted_by("tokens")

    @classmethod
    def of_graphs(cls, codec: Codec, graphs: Sequence[Graph]) -> "Pile":
        """Leaves out empty graphs."""
        if not any(graphs):
            raise InputError("no graph has a triple")
        features = _encode_all(encode_graphs, codec, [g for g in graphs if g], graph_size)
        return cls(features)._sorted_by("relations")

    @classmethod
    def of_pairs(cls, codec: Codec, entries: Sequence[Entry]) -> "Pile":
        """A row for each text of each entry. Leaves out empty graphs."""
        pairs = [(text, entry.graph) for entry in entries if entry.graph for text in entry.texts]
        features = _encode_all(encode_pairs, codec, pairs, lambda pair: graph_size(pair[1]))
        return cls(features)._sorted_by("tokens")

    def __len__(self) -> int:
        return len(self.features["entity_words"])

    def rows(self, index: Any) -> "Pile":
        """A selection of rows."""
        return Pile({name: values[index] for name, values in self.features.items()})

    def trimmed(self) -> "Pile":
        """Without the padding that no row needs."""
        features = dict(self.features)
        for first, *others in _SAME_SECOND_AXIS:
            if first in features:
                rows = features[first]
                count = trim(np, rows.reshape(*rows.shape[:2], -1)[..., 0]).shape[1]
                features |= {n: features[n][:, :count] for n in (first, *others) if n in features}
        for name in features.keys() - {*_TRIPLES, "tags"}:
            features[name] = trim(np, features[name], LENGTH_STEP)
        if "tags" in features:
            features["tags"] = features["tags"][:, : features["words"].shape[1]]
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


def epoch_steps(
    texts: Sequence[Any], graphs: Sequence[Any], batch_size: int, pairs: Sequence[Any] = ()
) -> int:
    """The number of batches in a pass over the largest collection."""
    paired = sum(len(as_pair(pair).texts) for pair in pairs)
    return math.ceil(max(len(texts), len(graphs), paired) / batch_size)


def as_pair(value: Any) -> Entry:
    """Check an `Entry`, or `{"triples": [...], "text": ...}`."""
    if isinstance(value, Entry):
        return Entry(as_graph(value.graph), tuple(map(as_text, value.texts)), value.category)
    return Entry(as_graph(value), (as_text(value),))


def pair_rows(pairs: Pile, batch_size: int) -> int:
    """The pairs in a batch beside unpaired ones: few of few, or they would be learnt by heart."""
    return min(batch_size, max(2, len(pairs) // _PAIRS_PER_ROW))


def draw_apart(
    piles: Sequence[tuple[Pile, int]], seed: int = 0, shapes: int | None = None
) -> Iterator[tuple[Features, ...]]:
    """Endless batches with the given number of rows from each pile, each drawn on its own.

    Args:
        shapes: Pad to at most this many distinct shapes, since XLA compiles each. With None, every
            batch is as small as its rows allow.
    """
    rng = np.random.default_rng(seed)
    count = min(shapes or 1, *(len(pile) for pile, _ in piles))

    def by_size(pile: Pile, size: int) -> list[Iterator[Features]]:
        buckets = [pile.rows(rows).trimmed() for rows in np.array_split(range(len(pile)), count)]
        return [bucket.batches(size, rng.spawn(1)[0], shapes is None) for bucket in buckets]

    streams = [by_size(pile, size) for pile, size in piles]
    while True:
        for bucket in rng.permutation(count):
            yield tuple(next(stream[bucket]) for stream in streams)


def learn_vocabulary(texts: Iterable[Text], graphs: Iterable[Graph], least: int = 2) -> Vocabulary:
    """Count each collection on its own, in a few passes. A word needs `least` uses to get an id."""
    kit = Kit()
    relations = Counter(relation for graph in graphs for _, relation, _ in graph)
    entities = Counter(name for graph in graphs for s, _, o in graph for name in (s, o))
    listed = Counter(name for text in texts for name in text.entities)
    if not relations:
        raise InputError("no graph has a triple")
    everything = count_text_words(texts)
    relation_names = by_frequency(relations)
    draft = Vocabulary(
        list(everything),
        len(everything),
        relation_names,
        [relations[name] for name in relation_names],
        by_frequency(entities),
    )
    # Words inside mentions are copied, never written, so they are not worth a place in the softmax.
    codec, uses, usable = Codec(draft), np.zeros(draft.size, int), 0
    length = 0
    for part in parts(texts):
        tokens = _usable_texts(codec, part).features["tokens"]
        uses += np.bincount(tokens[tokens >= FIRST_WORD], minlength=draft.size)
        usable, length = usable + len(tokens), length + int(np.count_nonzero(tokens))
    if not usable:
        raise InputError(_NO_USABLE_TEXT)
    spoken = by_frequency(Counter(dict(zip(draft.words, uses[FIRST_WORD:], strict=True))), least)
    in_names: Counter[str] = Counter()
    for names in parts((entities + listed).elements()):
        in_names.update(count_words(kit, spell_entities(kit, kit.strings(names))))
    in_relations = count_words(kit, spell_relations(kit, kit.strings(relation_names)))
    words = dict.fromkeys([*spoken, *by_frequency(in_relations), *by_frequency(in_names, least)])
    nodes = statistics.fmean(len(graph) + len(entities_of(graph)) for graph in graphs if graph)
    pace = length / usable / nodes
    return dataclasses.replace(draft, words=list(words), spoken=len(spoken), tokens_per_node=pace)


def count_text_words(texts: Iterable[Text]) -> Counter[str]:
    """How often each word occurs in the texts."""
    kit, counts = Kit(), Counter[str]()
    for part in parts(texts):
        counts.update(count_words(kit, kit.strings([text.text for text in part])))
    return counts


def count_words(kit: Kit, strings: Strings) -> Counter[str]:
    """How often each word occurs in a vector of strings."""
    distinct, index = kit.unique(strings)
    tokens = tokenize(kit, distinct)
    uses = np.broadcast_to(np.bincount(index)[:, None], tokens.index.shape)
    counts = np.bincount(tokens.index.ravel(), uses.ravel())
    return Counter({word: int(n) for word, n in zip(tokens.words, counts, strict=True) if word})


def _usable_texts(codec: Codec, texts: Sequence[Text]) -> Pile:
    features = _encode_all(functools.partial(encode_texts, training=True), codec, texts, text_size)
    tokens = features["tokens"]
    first = tokens.min(axis=1, keepdims=True)
    return Pile(features).rows(((tokens < 0) & (tokens != first)).any(axis=1))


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
