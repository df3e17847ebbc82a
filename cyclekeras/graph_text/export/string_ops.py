"""`StringOps` as TensorFlow ops, all of which a stock CPU server has."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from cyclekeras.backend import while_loop
from cyclekeras.graph_text.preprocessing.string_ops import Array, Rules, StringOps, Strings


class TFStringOps(StringOps):
    """Builds a graph instead of computing. `tables` must be saved with that graph."""

    ops = keras.ops

    def __init__(self) -> None:
        self.tables: list[Any] = []

    def strings(self, values: Sequence[Any]) -> Strings:
        return tf.constant(values, tf.string)

    def cast(self, array: Array, dtype: str) -> Array:
        return tf.cast(array, dtype)

    def rewrite(self, strings: Strings, rules: Rules) -> Strings:
        for pattern, replacement in rules:
            strings = tf.strings.regex_replace(strings, pattern, replacement)
        return strings

    def matches(self, strings: Strings, pattern: str) -> Array:
        return tf.strings.regex_full_match(strings, pattern)

    def lower(self, strings: Strings) -> Strings:
        return tf.strings.lower(strings, "utf-8")

    def split(self, strings: Strings, separator: str) -> Strings:
        return tf.strings.split(strings + separator, separator).to_tensor("")

    def join(self, strings: Strings) -> Strings:
        return tf.strings.reduce_join(strings, axis=-1)

    def code_points(self, strings: Strings) -> Array:
        return tf.pad(tf.strings.unicode_decode(strings, "UTF-8").to_tensor(), [[0, 0], [0, 1]])

    def unique(self, strings: Strings) -> tuple[Strings, Array]:
        distinct, index = tf.unique(tf.reshape(strings, [-1]))
        return distinct, tf.reshape(index, tf.shape(strings))

    def take(self, strings: Strings, index: Array) -> Strings:
        return tf.gather(strings, index)

    def concatenate(self, arrays: Sequence[Strings], axis: int = 0) -> Strings:
        return tf.concat(arrays, axis)

    def where(self, condition: Array, strings: Strings, others: Strings) -> Strings:
        return tf.where(condition, strings, others)

    def table(self, entries: Mapping[str, int]) -> Callable[[Strings], Array]:
        return self._table(self.strings(list(entries)), entries)

    def hashed_table(self, entries: Mapping[str, int]) -> Callable[[Strings], Array]:
        """A `table` that holds only a 63-bit hash of each string."""
        digest = functools.partial(tf.strings.to_hash_bucket_fast, num_buckets=2**63 - 1)
        look_up = self._table(digest(self.strings(list(entries))), entries)
        return lambda strings: look_up(digest(strings))

    def _table(self, keys: Array, entries: Mapping[str, int]) -> Callable[[Array], Array]:
        values = tf.constant(list(entries.values()), tf.int32)
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), 0)
        self.tables.append(table)
        return table.lookup

    def cond(self, condition: Array, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return tf.cond(condition, then, otherwise)

    def loop(self, proceed: Callable[[Any], Array], step: Callable[[Any], Any], state: Any) -> Any:
        return while_loop(proceed, step, state)
