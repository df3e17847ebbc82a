"""Trains on more data than fits in memory: shards go to a cache on disk, and come back in windows.

Each shard is read once, by the ordinary readers, and cut into small blocks. A window is a random
choice of blocks from all the shards, small enough to be treated like data in memory.
"""

import dataclasses
import glob
import hashlib
import itertools
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cyclekeras.errors import InputError

WINDOW_BLOCKS = 256


def is_pattern(source: str | os.PathLike[str]) -> bool:
    """Whether this names shards by a `*`, rather than one file."""
    return "*" in str(source) and not Path(source).exists()


def shard_paths(source: str | os.PathLike[str]) -> list[str]:
    """The files that a pattern matches, in order. Only `*` is special in it."""
    if not is_pattern(source):
        return [str(source)]
    pattern = "*".join(map(glob.escape, str(source).split("*")))
    if not (paths := sorted(glob.glob(pattern))):  # noqa: PTH207 - the pattern may be absolute
        raise InputError("matches no file", source)
    return paths


class DiskCache:
    """Blocks of rows in a temporary file. A subclass says how rows become bytes and come back.

    Attributes:
        sizes: The number of rows in each block.
    """

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self._ends = [0]
        self._hash = hashlib.sha256()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the cache
        self._reading = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def digest(self) -> str:
        """Changes with any row."""
        return self._hash.hexdigest()

    def rows(self, blocks: Sequence[int]) -> Any:
        """The rows of these blocks, as one collection in memory."""
        raise NotImplementedError

    def windows(self, random: np.random.Generator) -> Iterator[list[int]]:
        """Endless groups of blocks. Each pass has every block once, in a new order."""
        count = math.ceil(len(self.sizes) / WINDOW_BLOCKS)
        while True:
            for blocks in np.array_split(random.permutation(len(self.sizes)), count):
                yield sorted(blocks.tolist())

    def _append(self, content: bytes, rows: int) -> None:
        try:
            self._file.write(content)
        except OSError as error:
            cause = f"{error.strerror}; point TMPDIR at a disk with room for a copy of the data"
            raise InputError(cause, tempfile.gettempdir()) from None
        self._hash.update(content)
        self._ends.append(self._ends[-1] + len(content))
        self.sizes.append(rows)

    def _read(self, block: int) -> bytes:
        with self._reading:
            self._file.seek(self._ends[block])
            return self._file.read(self._ends[block + 1] - self._ends[block])


@dataclasses.dataclass(frozen=True)
class Stream:
    """Endless batches from one cache, or from several whose rows are not paired.

    Attributes:
        batches_of: Takes a window of each cache and a `seed`, and gives endless shuffled batches.
            One pass over the largest of those windows is used.

    >>> np.save("part-0.npy", np.arange(6))
    >>> cache = ck.data.read_array_shards("part-*.npy")
    >>> stream = ck.data.Stream([cache], 2, lambda rows, seed: np.split(rows.values[:, 0], 3))
    >>> stream.epoch_steps, next(iter(stream)).tolist()
    (3, [0.0, 1.0])
    """

    caches: Sequence[DiskCache]
    batch_size: int
    batches_of: Callable[..., Iterable[Any]]
    seed: int = 0

    @property
    def epoch_steps(self) -> int:
        """About the number of batches in a pass over the largest cache."""
        return math.ceil(max(map(len, self.caches)) / self.batch_size)

    def __iter__(self) -> Iterator[Any]:
        return self.after(0)

    def after(self, done: int) -> Iterator[Any]:
        """The batches that follow the first `done`. Windows before them are not read."""
        seeds, *orders = np.random.default_rng(self.seed).spawn(1 + len(self.caches))
        plans = [cache.windows(order) for cache, order in zip(self.caches, orders, strict=True)]
        for windows in zip(*plans, strict=True):
            chosen, seed = list(zip(self.caches, windows, strict=True)), int(seeds.integers(2**31))
            rows = max(sum(cache.sizes[block] for block in blocks) for cache, blocks in chosen)
            steps = math.ceil(rows / self.batch_size)
            if done < steps:
                batches = self.batches_of(*(cache.rows(b) for cache, b in chosen), seed=seed)
                yield from itertools.islice(batches, done, steps)
                del batches  # Or two windows would be in memory at once.
            done = max(0, done - steps)
