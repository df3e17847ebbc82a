"""Reads a table from its files, however large, without holding more than a sample of it."""

import dataclasses
import hashlib
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from cyclekeras.cygen.tables import plan
from cyclekeras.cygen.tables.schema import Schema, named_frame
from cyclekeras.errors import InputError, located
from cyclekeras.io.frame_files import TableFile, read_table_parts
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.streams import DiskCache, shard_paths
from cyclekeras.io.table import places_of

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 5_000_000
_BLOCK_ROWS = 256


class BinCache(DiskCache):
    """Rows of bins, on disk."""

    def __init__(self, fields: int) -> None:
        super().__init__()
        self.fields = fields

    def add(self, bins: np.ndarray) -> None:
        for start in range(0, len(bins), _BLOCK_ROWS):
            block = bins[start : start + _BLOCK_ROWS].astype("int16")
            self._append(block.tobytes(), len(block))

    def rows(self, blocks: Sequence[int]) -> np.ndarray:
        content = b"".join(map(self._read, blocks))
        return np.frombuffer(content, "int16").reshape(-1, self.fields).astype("int32")


class TableSource:
    """A file or a pattern of shards. Each row draws a lot, and the lowest lots are held out.

    Args:
        text_columns: Those whose cells are to stay as they are spelt, though they be numbers.

    Attributes:
        sample: Random rows in the file's order: all of a table that is small enough.
        form: The first file, without its rows. It tells how cells are spelt.
    """

    def __init__(self, source: str, options: ReadOptions, text_columns: Collection[str]) -> None:
        self.source, self.options, self.text_columns = source, options, text_columns
        self.rows, digest, self._lots = 0, hashlib.sha256(), np.zeros(0)
        for part, lots in self._parts():
            frame = part.frame
            objects = frame.columns[frame.dtypes == "object"]
            hashes = pd.util.hash_pandas_object(frame.astype(dict.fromkeys(objects, "str")), False)
            digest.update(hashes.to_numpy().tobytes())
            if not self.rows:
                self.form = dataclasses.replace(part, frame=frame.iloc[:0].copy(), cells=None)
            self._keep(pd.concat([self.sample, frame]) if self.rows else frame, lots)
            self.rows += len(frame)
        self.digest = digest.hexdigest()
        self._first_kept = np.sort(self._lots)[plan.held_out_rows(self.rows)]

    @property
    def held_out(self) -> pd.DataFrame:
        return self.sample[self._lots < self._first_kept]

    @property
    def training_sample(self) -> pd.DataFrame:
        """In random order."""
        return self.sample.iloc[np.argsort(self._lots)[len(self.held_out) :]]

    def training_bins(self, schema: Schema) -> BinCache:
        """All the rows but those held out."""
        cache, parts = BinCache(len(schema.fields)), self._parts()
        if len(self.sample) == self.rows:
            parts = iter([(dataclasses.replace(self.form, frame=self.sample), self._lots)])
        for part, lots in parts:
            with located(part.path):
                cache.add(schema.bins(schema.values(part.frame))[lots >= self._first_kept])
        return cache

    def _keep(self, frame: pd.DataFrame, new_lots: np.ndarray) -> None:
        lots = np.r_[self._lots, new_lots]
        kept = np.sort(np.argsort(lots)[: min(_SAMPLE_ROWS, _SAMPLE_CELLS // frame.shape[1])])
        self.sample, self._lots = frame.iloc[kept], lots[kept]

    def _parts(self) -> Iterator[tuple[TableFile, np.ndarray]]:
        names: list[str] = []
        random = np.random.default_rng(0)
        for path in shard_paths(self.source):
            for part in read_table_parts(path, self.options, self.text_columns, names):
                with located(path):
                    frame = named_frame(part.frame, names)
                names = names or list(frame.columns)
                if len(frame.columns) != len(names):
                    cause = (
                        f"has the columns {list(frame.columns)}, but the first shard has {names}"
                    )
                    raise InputError(cause, path)
                frame = frame.iloc[:, places_of(names, list(frame.columns), path)]
                part = dataclasses.replace(part, frame=frame.set_axis(names, axis=1))
                yield part, random.random(len(frame))
