"""Encoded collections, and the unpaired batches that are drawn from them."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np

from cyclekeras.errors import InputError, tell
from cyclekeras.graph_text.corpus import MAX_PAIRED_TRIPLES, Entry, Graph, Text, in_graphs
from cyclekeras.graph_text.preprocessing.bucketing import (
    encode_all,
    encode_graphs,
    encode_pairs,
    encode_texts,
    graph_size,
    text_size,
)
from cyclekeras.graph_text.preprocessing.features import TRIPLE_FEATURES, Features, map_features
from cyclekeras.graph_text.preprocessing.name_spotter import NameSpotter
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import trim

LENGTH_STEP = 4
"""Lengths go up to a multiple of this: the matrix library keeps a kernel for every shape."""

_WINDOW_BATCHES = 50
_PAIRS_PER_ROW = 25
_FEWEST_TEXTS = 32
_SAME_SECOND_AXIS = [
    ("entity_words", "entity_subwords", "reader_names", "entity_shapes"),
    (*TRIPLE_FEATURES, "relation_words"),
]
_SAME_LENGTH = {"tags": "words", "reader_words": "words", "reader_tokens": "tokens"}


@dataclasses.dataclass(frozen=True)
class EncodedCorpus:
    """The features of a collection, a row for each item, sorted by size."""

    features: Features

    @classmethod
    def of_texts(
        cls, preprocessor: Preprocessor, texts: Sequence[Text], aloud: bool = True
    ) -> Self:
        """Leaves out texts that mention fewer than two entities: they hold no triple to learn."""
        corpus = cls(usable_texts(preprocessor, texts))
        if aloud or not corpus:
            count_usable(len(corpus), len(texts), aloud)
        return corpus._sorted_by("tokens")

    @classmethod
    def of_graphs(
        cls, preprocessor: Preprocessor, graphs: Sequence[Graph], aloud: bool = True
    ) -> Self:
        """Leaves out empty graphs, and divides large ones."""
        count_stated(sum(map(bool, graphs)), len(graphs), aloud)
        parts = [p for g in graphs for p in (in_graphs(g) if len(g) > MAX_PAIRED_TRIPLES else [g])]
        folded = preprocessor.attributes.fold_graphs([*filter(None, parts)], seed=0)
        features = encode_all(encode_graphs, preprocessor, folded, graph_size)
        return cls(features)._sorted_by("relations")

    @classmethod
    def of_pairs(cls, preprocessor: Preprocessor, entries: Sequence[Entry]) -> Self:
        """A row for each text of each entry. Leaves out empty graphs."""
        graphs = preprocessor.attributes.fold_graphs([entry.graph for entry in entries])
        pairs = [(t, g) for g, entry in zip(graphs, entries, strict=True) if g for t in entry.texts]
        if left_out := sum(len(entry.texts) for entry in entries) - len(pairs):
            tell(f"leaving out {left_out:,} pairs whose graph has no triple")
        features = encode_all(encode_pairs, preprocessor, pairs, lambda pair: graph_size(pair[1]))
        return cls(features)._sorted_by("tokens")

    def __len__(self) -> int:
        return len(self.features["entity_words"])

    def rows(self, index: Any) -> Self:
        """A selection of rows."""
        return type(self)(map_features(lambda values: values[index], self.features))

    def trimmed(self) -> Self:
        """Without the padding that no row needs."""
        features: Any = dict(self.features)
        for first, *others in _SAME_SECOND_AXIS:
            if first in features:
                rows = features[first]
                count = trim(np, rows.reshape(*rows.shape[:2], -1)[..., 0]).shape[1]
                features |= {n: features[n][:, :count] for n in (first, *others) if n in features}
        for name in features.keys() - {*TRIPLE_FEATURES, "tags"}:
            features[name] = trim(np, features[name], LENGTH_STEP)
        for name in features.keys() & _SAME_LENGTH.keys():
            features[name] = features[name][:, : features[_SAME_LENGTH[name]].shape[1]]
        return type(self)(features)

    def batches(self, size: int, rng: np.random.Generator, tight: bool) -> Iterator[Features]:
        """Endless full batches of rows of like size, in shuffled passes."""
        passes = itertools.chain.from_iterable(
            rng.permutation(len(self)) for _ in itertools.count()
        )
        count = max(1, min(_WINDOW_BATCHES, len(self) // size))
        while True:
            window = np.sort(np.fromiter(passes, int, count * size)).reshape(count, size)
            for index in rng.permutation(window):
                yield (self.rows(index).trimmed() if tight else self.rows(index)).features

    def _sorted_by(self, name: Literal["tokens", "relations"]) -> Self:
        entities = (self.features["entity_words"][:, :, 0] != 0).sum(axis=1)
        return self.rows(np.lexsort(((self.features[name] != 0).sum(axis=1), entities)))


def pair_rows(pairs: EncodedCorpus, batch_size: int) -> int:
    """The pairs in a batch beside unpaired ones: few of few, or they would be learnt by heart."""
    return min(batch_size, max(2, len(pairs) // _PAIRS_PER_ROW))


def draw_apart(
    corpora: Sequence[tuple[EncodedCorpus, int]], seed: int = 0, shapes: int | None = None
) -> Iterator[tuple[Features, ...]]:
    """Endless batches with the given number of rows from each corpus, each drawn on its own.

    Args:
        shapes: Pad to at most this many distinct shapes, since XLA compiles each. With None, every
            batch is as small as its rows allow.
    """
    rng = np.random.default_rng(seed)
    count = min(shapes or 1, *(len(corpus) for corpus, _ in corpora))

    def by_size(corpus: EncodedCorpus, size: int) -> list[Iterator[Features]]:
        buckets = [
            corpus.rows(rows).trimmed() for rows in np.array_split(range(len(corpus)), count)
        ]
        return [bucket.batches(size, rng.spawn(1)[0], shapes is None) for bucket in buckets]

    streams = [by_size(corpus, size) for corpus, size in corpora]
    while True:
        for bucket in rng.permutation(count):
            yield tuple(next(stream[bucket]) for stream in streams)


def usable_texts(preprocessor: Preprocessor, texts: Sequence[Text]) -> Features:
    """Those that mention two entities or more, or one if there are attributes."""
    raw = [text.text for text in texts if not text.entities]
    known = preprocessor.vocabulary
    spotter = NameSpotter(raw, known.entities, known.relations) if raw else None
    encode = functools.partial(encode_texts, spotter=spotter, training=True)
    features = encode_all(encode, preprocessor, texts, text_size)
    tokens = features["tokens"]
    first = 0 if known.attributes else tokens.min(axis=1, keepdims=True)
    return EncodedCorpus(features).rows(((tokens < 0) & (tokens != first)).any(axis=1)).features


def count_usable(usable: int, texts: int, aloud: bool) -> None:
    """Say how many texts training leaves out, and refuse to learn from a handful of many."""
    if not usable or usable < min(_FEWEST_TEXTS, texts / 2):
        cause = f"only {usable} of {texts:,} texts mention" if usable else "no text mentions"
        raise InputError(
            f"{cause} two entities; list each text's entities, or use texts that name the entities "
            "of the graphs"
        )
    if aloud and usable < texts:
        tell(
            f"training on {usable:,} of {texts:,} texts; {texts - usable:,} mention fewer than two "
            "entities"
        )


def count_stated(stated: int, graphs: int, aloud: bool) -> None:
    """The same for graphs, which are left out if they are empty."""
    if not stated:
        raise InputError("no graph has a triple")
    if aloud and stated < graphs:
        tell(f"training on {stated:,} of {graphs:,} graphs; {graphs - stated:,} have no triple")
