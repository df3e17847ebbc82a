"""The few string and array operations that tokenising and linking are written in.

This class runs them in NumPy. `TFStringOps` has the same ones as TensorFlow ops, so an exported
model reads and writes strings with the very code that the library uses. Patterns therefore stay
within the syntax that the `regex` package shares with RE2.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import regex

from cyclekeras.io.text import composed

type Array = Any
type Strings = Any
type Rules = Sequence[tuple[str, str]]

_LONGEST_CACHED = 300


class StringOps:
    """Operations on arrays of strings, where "" is padding. `ops` is for arrays of numbers."""

    ops: Any = np

    def strings(self, values: Sequence[Any]) -> Strings:
        """Nested lists of strings as an array."""
        return np.array(values, dtype=object)

    def cast(self, array: Array, dtype: str) -> Array:
        return np.asarray(array, dtype)

    def rewrite(self, strings: Strings, rules: Rules) -> Strings:
        """Apply each (pattern, replacement) in turn."""
        return np.frompyfunc(_rewriter(tuple(rules)), 1, 1)(strings)

    def matches(self, strings: Strings, pattern: str) -> Array:
        """Whether the pattern matches each whole string."""
        return np.frompyfunc(regex.compile(pattern).fullmatch, 1, 1)(strings).astype(bool)

    def lower(self, strings: Strings) -> Strings:
        return np.frompyfunc(str.lower, 1, 1)(strings)

    def compose(self, strings: Strings) -> Strings:
        """Unicode's form NFC."""
        return np.frompyfunc(composed, 1, 1)(strings)

    def lengths(self, strings: Strings) -> Array:
        """In characters."""
        return np.asarray(np.frompyfunc(len, 1, 1)(strings), "int32")

    def truncate(self, strings: Strings, characters: int) -> Strings:
        return np.frompyfunc(lambda string: string[:characters], 1, 1)(strings)

    def split_flat(self, strings: Strings, separator: str) -> tuple[Strings, Array]:
        """The pieces of a vector of strings end to end, and which string each is from."""
        rows = [string.split(separator) for string in strings]
        owners = np.repeat(np.arange(len(rows)), [*map(len, rows)])
        return self.strings([piece for row in rows for piece in row]), owners

    def split(self, strings: Strings, separator: str) -> Strings:
        """A row of pieces for each string of a vector, with at least one "" at its end."""
        return pad_rows([f"{string}{separator}".split(separator) for string in strings], "", object)

    def join(self, strings: Strings) -> Strings:
        """Concatenate along the last axis."""
        return strings.sum(axis=-1)

    def segment_join(self, strings: Strings, segments: Array, count: Array) -> Strings:
        """Concatenate the strings of each of `count` segments."""
        np.add.at(joined := np.full(count, "", object), segments, strings)
        return joined

    def segment_max(self, values: Array, segments: Array, count: Array) -> Array:
        """The greatest integer of each of `count` segments, and at least 0."""
        np.maximum.at(found := np.zeros(count, "int32"), segments.ravel(), values.ravel())
        return found

    def positions(self, mask: Array) -> Array:
        """Where a vector is true."""
        return np.flatnonzero(mask)

    def order(self, keys: Array) -> Array:
        """The positions that sort a vector. Equal keys keep their order."""
        return np.argsort(keys, kind="stable")

    def count_up_to(self, ascending: Array, limits: Array) -> Array:
        """For each of a vector of limits, how many of the values do not exceed it."""
        return np.searchsorted(ascending, limits, "right")

    def code_points(self, strings: Strings) -> Array:
        """A row for each string of a vector, with at least one 0 at its end."""
        return np.pad(strings.astype(str)[:, None].view("int32"), [(0, 0), (0, 1)])

    def unique(self, strings: Strings) -> tuple[Strings, Array]:
        """The distinct strings, and an index into them in the shape of `strings`."""
        flat = strings.ravel().tolist()
        places = {string: place for place, string in enumerate(dict.fromkeys(flat))}
        index = np.fromiter(map(places.__getitem__, flat), "int32", len(flat))
        return self.strings(list(places)), index.reshape(strings.shape)

    def take(self, values: Array, index: Array) -> Array:
        """Index the flattened strings or numbers, from 0 on. In a graph, `ops.take` is ten ops."""
        return np.take(values, index)

    def concatenate(self, arrays: Sequence[Strings], axis: int = 0) -> Strings:
        return np.concatenate(arrays, axis)

    def where(self, condition: Array, strings: Strings, others: Strings) -> Strings:
        return np.where(condition, strings, others)

    def table(self, entries: Mapping[str, int]) -> Callable[[Strings], Array]:
        """A function that looks strings up. Unknown ones give 0."""
        look_up = np.frompyfunc(lambda string: entries.get(string, 0), 1, 1)
        return lambda strings: look_up(strings).astype("int32")

    def cond(self, condition: Array, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return then() if condition else otherwise()

    def loop(self, proceed: Callable[[Any], Array], step: Callable[[Any], Any], state: Any) -> Any:
        while proceed(state):
            state = step(state)
        return state

    def collect(self, step: Callable[[Array], Any], count: Array, empty: Sequence[Array]) -> Any:
        """From 0 to `count`, repeat `done, vectors = step(done)`; join the vectors to `empty`."""
        done, parts = 0, [empty]
        while done < count:
            done, vectors = step(done)
            parts.append(vectors)
        return [np.concatenate(column) for column in zip(*parts, strict=True)]


@functools.cache
def _rewriter(rules: Rules) -> Callable[[str], str]:
    steps = [(regex.compile(pattern).sub, replacement) for pattern, replacement in rules]

    def apply(string: str) -> str:
        for substitute, replacement in steps:
            string = substitute(replacement, string)
        return string

    # The same words and names come up in batch after batch.
    cached = functools.lru_cache(maxsize=2**15)(apply)
    return lambda string: cached(string) if len(string) <= _LONGEST_CACHED else apply(string)


def pad_rows(rows: Sequence[Sequence[Any]], padding: Any, dtype: Any) -> Array:
    """Rows of unequal length as an array that is at least one wide."""
    width = max(1, *map(len, rows))
    return np.array([[*row, *[padding] * (width - len(row))] for row in rows], dtype)


def pad_to(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Add zeros at the end of each axis."""
    return np.pad(values, [(0, new - old) for old, new in zip(values.shape, shape, strict=True)])


def power_of_two(size: int) -> int:
    """The least that holds `size`. Shapes made of these are few, and XLA compiles each."""
    return 1 << (size - 1).bit_length()


def compact(ops: Any, values: Array, keep: Array) -> Array:
    """Move the kept values of each row to its front, in order, and fill the rest with 0."""
    width = ops.shape(values)[-1]
    position = ops.arange(width)
    order = ops.argsort(ops.where(keep, position, position + width), axis=-1)
    return ops.take_along_axis(ops.where(keep, values, 0), order, axis=-1)


def trim(ops: Any, values: Array, multiple: int = 1) -> Array:
    """Cut the columns that are 0 in every row off the last axis, but keep one."""
    length = ops.max(ops.where(values != 0, ops.arange(ops.shape(values)[-1]) + 1, 1))
    return values[..., : (length + multiple - 1) // multiple * multiple]
