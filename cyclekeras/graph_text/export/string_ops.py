"""`StringOps` as TensorFlow ops, all of which a stock CPU server has."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from cyclekeras.backend import while_loop
from cyclekeras.graph_text.preprocessing.string_ops import Array, Rules, StringOps, Strings
from cyclekeras.serving.unicode_forms import compose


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

    def compose(self, strings: Strings) -> Strings:
        return compose(strings)

    def lengths(self, strings: Strings) -> Array:
        return tf.strings.length(strings, "UTF8_CHAR")

    def truncate(self, strings: Strings, characters: int) -> Strings:
        return tf.strings.substr(strings, 0, characters, unit="UTF8_CHAR")

    def split_flat(self, strings: Strings, separator: str) -> tuple[Strings, Array]:
        pieces = tf.raw_ops.StringSplitV2(input=strings, sep=separator)
        return pieces.values, tf.cast(pieces.indices[:, 0], tf.int32)

    def split(self, strings: Strings, separator: str) -> Strings:
        return tf.strings.split(strings + separator, separator).to_tensor("")

    def join(self, strings: Strings) -> Strings:
        return tf.strings.reduce_join(strings, axis=-1)

    def segment_join(self, strings: Strings, segments: Array, count: Array) -> Strings:
        return tf.ensure_shape(tf.strings.unsorted_segment_join(strings, segments, count), [None])

    def segment_max(self, values: Array, segments: Array, count: Array) -> Array:
        found = tf.math.unsorted_segment_max(tf.cast(values, tf.int32), segments, count)
        return tf.maximum(found, 0)

    def positions(self, mask: Array) -> Array:
        return tf.cast(tf.where(mask)[:, 0], tf.int32)

    def order(self, keys: Array) -> Array:
        return tf.argsort(keys, stable=True)

    def count_up_to(self, ascending: Array, limits: Array) -> Array:
        return tf.searchsorted(ascending, limits, "right")

    def code_points(self, strings: Strings) -> Array:
        return tf.pad(tf.strings.unicode_decode(strings, "UTF-8").to_tensor(), [[0, 0], [0, 1]])

    def unique(self, strings: Strings) -> tuple[Strings, Array]:
        distinct, index = tf.unique(tf.reshape(strings, [-1]))
        return distinct, tf.reshape(index, tf.shape(strings))

    def take(self, values: Array, index: Array) -> Array:
        return tf.gather(values if len(values.shape) == 1 else tf.reshape(values, [-1]), index)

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
        # Only a graph's loop can let a vector of its state change in length.
        return (super().loop if tf.executing_eagerly() else while_loop)(proceed, step, state)

    def collect(self, step: Callable[[Array], Any], count: Array, empty: Sequence[Array]) -> Any:
        def append(lists: Sequence[Any], vectors: Sequence[Array]) -> list[Any]:
            return [x.write(x.size(), vector) for x, vector in zip(lists, vectors, strict=True)]

        def advance(done: Array, lists: list[Any]) -> tuple[Array, list[Any]]:
            done, vectors = step(done)
            return done, append(lists, vectors)

        options = {"dynamic_size": True, "infer_shape": False, "element_shape": [None]}
        start = 0, append([tf.TensorArray(x.dtype, 0, **options) for x in empty], empty)
        _, lists = tf.while_loop(
            lambda done, _: done < count, advance, start, parallel_iterations=1
        )
        return [x.concat() for x in lists]
