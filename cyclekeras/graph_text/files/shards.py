"""Graphs and texts that come in many files."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from cyclekeras.graph_text.corpus import Graph, Text, Triple
from cyclekeras.graph_text.preprocessing.features import Features, map_features
from cyclekeras.graph_text.preprocessing.string_ops import pad_to, power_of_two
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.streams import DiskCache, Stream, is_pattern, shard_paths

PART_ITEMS = 8192
_BLOCK_ITEMS = 32


class CorpusCache(DiskCache, Sequence[Any]):
    """Checked texts or graphs, kept on disk. It goes wherever a list of them does."""

    def __init__(self, items: Iterable[Text | Graph]) -> None:
        super().__init__()
        for block in parts(items, _BLOCK_ITEMS):
            records = [item._asdict() if isinstance(item, Text) else item for item in block]
            self._append(json.dumps(records).encode(), len(block))

    def rows(self, blocks: Sequence[int]) -> list[Any]:
        return [
            Text(record["text"], tuple(record["entities"]))
            if isinstance(record, dict)
            else tuple(map(Triple._make, record))
            for block in blocks
            for record in json.loads(self._read(block))
        ]

    def __iter__(self) -> Iterator[Any]:
        for block in range(len(self.sizes)):
            yield from self.rows([block])

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return [self[place] for place in places]
        block, row = divmod(places, _BLOCK_ITEMS)
        return self.rows([block])[row]


class Joined:
    """Collections end to end, each item passed through `check`, with no copy in memory."""

    def __init__(self, check: Callable[[Any], Any], *collections: Iterable[Any]) -> None:
        self.check = check
        self.collections = collections

    def __iter__(self) -> Iterator[Any]:
        return map(self.check, itertools.chain(*self.collections))


def read_corpus_shards(
    pattern: str, read: Callable[..., Iterable[Any]], options: ReadOptions | None = None
) -> CorpusCache:
    """Caches what `read`, such as `read_texts`, finds in each file that matches `texts/*.jsonl`.

    >>> for part in "ab":
    ...     _ = open(f"{part}.txt", "w").write("One text.\\nAnother.\\n")
    >>> len(ck.data.read_corpus_shards("*.txt", ck.data.read_texts))
    4
    """
    shards = (read(path, options) if options else read(path) for path in shard_paths(pattern))
    return CorpusCache(itertools.chain.from_iterable(shards))


def read_shards_or_file(
    source: str, read: Callable[..., Sequence[Any]], options: ReadOptions = NO_OPTIONS
) -> Sequence[Any]:
    """A cache for a pattern, and for one file a list."""
    return (
        read_corpus_shards(source, read, options) if is_pattern(source) else read(source, options)
    )


def parts(items: Iterable[Any], size: int = PART_ITEMS) -> Iterator[list[Any]]:
    """Consecutive lists of at most `size` items."""
    return map(list, itertools.batched(items, size))


def corpus_stream(
    sides: Sequence[Iterable[Any]],
    batch_size: int,
    seed: int,
    batches_of: Callable[..., Iterable[tuple[Features, ...]]],
    few_shapes: bool,
) -> Stream:
    """Unpaired batches, which `batches_of(texts, graphs, seed=)` makes of one window at a time.

    Args:
        few_shapes: Pad lengths to powers of two, or XLA would compile anew for each window.
    """

    def padded(*windows: list[Any], seed: int) -> Iterator[tuple[Features, ...]]:
        for batch in batches_of(*windows, seed=seed):
            yield tuple(map_features(_rounded_up, side) for side in batch)

    caches = [side if isinstance(side, DiskCache) else CorpusCache(side) for side in sides]
    return Stream(caches, batch_size, padded if few_shapes else batches_of, seed)


def _rounded_up(values: np.ndarray) -> np.ndarray:
    return pad_to(values, [len(values), *map(power_of_two, values.shape[1:])])
