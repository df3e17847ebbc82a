"""Arrays and tables that come in many files."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array, is_table, named, read_array, table_array
from cyclekeras.io.options import NO_OPTIONS, ReadOptions
from cyclekeras.io.streams import DiskCache, shard_paths
from cyclekeras.io.table import Table
from cyclekeras.io.targets import MOST_NUMBERED_CLASSES, read_targets

_BLOCK_ROWS = 256
_BLOCK_BYTES = 2**18
_SAMPLE_BLOCKS = 200
_ROWS_OF_EACH_CLASS = 5


@dataclasses.dataclass(frozen=True)
class Sample(Array):
    """Rows that stand for a whole `cache` when a model is set up for it."""

    cache: "ArrayCache" = dataclasses.field(kw_only=True)


class ArrayCache(DiskCache):
    """The rows of several arrays, each given with its path."""

    def __init__(self, shards: Iterable[tuple[str, Array]]) -> None:
        super().__init__()
        self.classes: dict[str, int] = {}
        self._witnesses: dict[tuple[str, int], list[int]] = {}
        self._held_out: dict[int, np.ndarray] = {}
        for path, shard in shards:
            form = shard.values.shape[1:], shard.columns, shard.labels is not None
            if not self.sizes:
                self._form, self._first_row = form, shard.values[0].flatten()
                self._record = np.dtype([("x", shard.values.dtype, form[0]), ("label", "int32")])
                self._block_rows = min(_BLOCK_ROWS, math.ceil(_BLOCK_BYTES / self._record.itemsize))
            # Only the first part of a table that was split has a header.
            if form not in (self._form, (self._form[0], None, self._form[2])):
                first = _describe(*self._form)
                raise InputError(f"has {_describe(*form)}, but the first shard has {first}", path)
            self._add(shard)
        self._hash.update(repr(self.classes).encode())

    def rows(self, blocks: Sequence[int]) -> Array:
        return self._as_array(
            [np.delete(self._records(b), self._held_out.get(b, []), axis=0) for b in blocks]
        )

    def split(self, held_out: int = 0) -> tuple[Sample, Array]:
        """A sample of the training rows, and random rows that the cache leaves out from now on.

        Beside random rows, the sample has some of each class, and for each column a row where it
        varies, is negative, is above 1 or is not whole, if there is one.
        """
        witnesses = np.unique(np.concatenate([[0], *self._witnesses.values()]))
        count = min(len(self), held_out + len(witnesses) + _SAMPLE_BLOCKS * self._block_rows)
        drawn = np.random.default_rng(0).choice(len(self), count, replace=False)
        drawn = drawn[~np.isin(drawn, witnesses)]
        sampled = self._places(np.union1d(drawn[held_out:], witnesses))
        self._held_out = self._places(np.sort(drawn[:held_out]))
        sample, left_out = (
            self._as_array([self._records(block)[rows] for block, rows in places.items()])
            for places in (sampled, self._held_out)
        )
        for block, rows in self._held_out.items():
            self.sizes[block] -= len(rows)
        return Sample(sample.values, sample.columns, sample.labels, cache=self), left_out

    def _add(self, shard: Array) -> None:
        records, start = np.zeros(len(shard), self._record), len(self)
        records["x"] = shard.values
        if shard.labels is not None:
            names, index = np.unique(shard.labels.astype(str), return_inverse=True)
            ids = [self.classes.setdefault(name, len(self.classes)) for name in names.tolist()]
            records["label"] = np.array(ids)[index]
            by_class = np.split(np.argsort(index, kind="stable"), np.bincount(index).cumsum()[:-1])
            for label, rows in zip(ids, by_class, strict=True):
                found = self._witnesses.setdefault(("class", label), [])
                found += (start + rows[: _ROWS_OF_EACH_CLASS - len(found)]).tolist()
        x = shard.values.reshape(len(shard), -1)
        traits = {"varies": x != self._first_row, "<0": x < 0, ">1": x > 1, "part": x % 1 != 0}
        for trait, holds in traits.items():
            columns = np.flatnonzero(holds.any(axis=0))
            for column, row in zip(columns, holds.argmax(axis=0)[columns], strict=True):
                self._witnesses.setdefault((trait, int(column)), [start + row])
        for first in range(0, len(records), self._block_rows):
            block = records[first : first + self._block_rows]
            self._append(block.tobytes(), len(block))

    def _records(self, block: int) -> np.ndarray:
        return np.frombuffer(self._read(block), self._record)

    def _places(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        """Sorted row numbers, as positions within their blocks."""
        starts = np.cumsum([0, *self.sizes])
        blocks, firsts = np.unique(np.searchsorted(starts, rows, "right") - 1, return_index=True)
        groups = zip(blocks.tolist(), np.split(rows, firsts)[1:], strict=True)
        return {block: group - starts[block] for block, group in groups}

    def _as_array(self, parts: list[np.ndarray]) -> Array:
        records = np.concatenate([np.zeros(0, self._record), *parts])
        labels = np.array(list(self.classes))[records["label"]] if self.classes else None
        return Array(np.ascontiguousarray(records["x"]), self._form[1], labels)


def read_array_shards(
    pattern: str, label: str | None = None, options: ReadOptions = NO_OPTIONS
) -> ArrayCache:
    """Caches the files that match a pattern such as `parts/*.csv`. See `read_array`.

    >>> for part in range(3):
    ...     np.save(f"part-{part}.npy", np.ones((100, 2)))
    >>> len(ck.data.read_array_shards("part-*.npy"))
    300
    """

    def shards() -> Iterator[tuple[str, Array]]:
        columns, answers = None, options
        for path in shard_paths(pattern):
            if is_table(path):
                shard = table_array(Table(path, answers, named(columns, label)), label)
            else:
                shard = read_array(path, label, options=options)
            # From now on, a row of numbers is a header only if it repeats the first one.
            columns, answers = columns or shard.columns, dataclasses.replace(options, header=False)
            yield path, _in_order(shard, columns)

    return ArrayCache(shards())


def read_target_shards(
    pattern: str, kind: str = "auto", options: ReadOptions = NO_OPTIONS
) -> ArrayCache:
    """Caches the y side of a cycle. Labels come as an `Array` with no columns."""

    def shards() -> Iterator[tuple[str, Array]]:
        columns, found = None, kind
        known: set[str] = set()
        for path in shard_paths(pattern):
            y = read_targets(path, "values" if found == "values" else kind, options=options)
            if isinstance(y, Array):
                found, columns = "values", columns or y.columns
            else:
                known |= set(y.tolist())
            many = len(known) > MOST_NUMBERED_CLASSES and all(map(str.isdecimal, known))
            if known and kind == "auto" and (found == "values" or many):
                cause = "the shards may hold labels or values; say which with --set y_kind="
                raise InputError(cause, path)
            if isinstance(y, Array):
                yield path, _in_order(y, columns)
            else:
                yield path, Array(np.zeros((len(y), 0)), None, y)

    return ArrayCache(shards())


def _in_order(shard: Array, columns: list[str] | None) -> Array:
    """With its columns in this order, if it has the same ones."""
    if not columns or shard.columns == columns or sorted(shard.columns or []) != sorted(columns):
        return shard
    order = [(shard.columns or []).index(name) for name in columns]
    return Array(shard.values[:, order], columns, shard.labels)


def _describe(shape: tuple[int, ...], columns: list[str] | None, labelled: bool) -> str:
    rows = f"the columns {', '.join(columns)}" if columns else f"rows of shape {shape}"
    return rows + (" and labels" if labelled else "")
