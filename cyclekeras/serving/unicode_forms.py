"""Unicode's composed form, NFC, in TensorFlow's own ops, with Python's tables.

The library composes every text and name, so a server has to do the same to answer alike.
TF-Text has an op for it, but its tables are those of the server's build.
"""

import functools
import sys
import unicodedata
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from cyclekeras.backend import Tensor

_CODES = sys.maxunicode + 1
_LONGEST_DECOMPOSITION = 4


def compose(strings: Tensor) -> Tensor:
    """`unicodedata.normalize("NFC", string)` for each string of a tensor."""
    flat = tf.reshape(strings, [-1])
    plain = tf.reduce_all(tf.strings.regex_full_match(flat, r"[\x00-\x{2FF}]*"))
    composed = tf.cond(plain, lambda: flat, lambda: _compose_vector(flat))
    return tf.ensure_shape(tf.reshape(composed, tf.shape(strings)), strings.shape)


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def _compose_vector(strings: Tensor) -> Tensor:
    decompositions, classes, pairs = _tables()
    decoded = tf.strings.unicode_decode(strings, "UTF-8")
    # A mark at the start of a string must not join the string before, so each gets a separator.
    separators = tf.fill([tf.size(strings), 1], _CODES - 1)
    decoded = tf.concat([separators, decoded], axis=1)
    codes, owners = tf.cast(decoded.values, tf.int64), decoded.value_rowids()

    alone = tf.pad(codes[:, None], [[0, 0], [0, _LONGEST_DECOMPOSITION - 1]], constant_values=-1)
    parts = _look_up(decompositions, codes, alone)
    places = tf.where(parts >= 0)
    codes, owners = tf.gather_nd(parts, places), tf.gather(owners, places[:, 0])
    ranks = _look_up(classes, codes, 0)
    order = tf.argsort(_run_of(ranks) * 256 + ranks, stable=True)
    codes, ranks = tf.gather(codes, order), tf.gather(ranks, order)

    def join_one_mark_each(codes: Tensor, ranks: Tensor, owners: Tensor, _: Tensor) -> Any:
        run, before = (tf.roll(values, 1, 0) for values in (_run_of(ranks), ranks))
        base = tf.gather(tf.where(ranks == 0)[:, 0], run)
        joined = _look_up(pairs, tf.gather(codes, base) * _CODES + codes, 0)
        can_join = (joined > 0) & ((before == 0) | (before < ranks))
        # Since Unicode 16, a base can itself join the base before it, and that goes first.
        joins = tf.where(can_join & ~tf.gather(can_join, base))[:, 0]
        bases, group = tf.unique(tf.gather(base, joins))
        firsts = tf.math.segment_min(joins, group)
        codes = tf.tensor_scatter_nd_update(codes, bases[:, None], tf.gather(joined, firsts))
        codes = tf.tensor_scatter_nd_update(codes, firsts[:, None], -tf.ones_like(firsts))
        kept = (tf.boolean_mask(values, codes >= 0) for values in (codes, ranks, owners))
        return *kept, tf.size(joins) > 0

    state = codes, ranks, owners, tf.constant(True)
    codes, _, owners, _ = tf.while_loop(lambda *state: state[-1], join_one_mark_each, state)
    rows = tf.RaggedTensor.from_value_rowids(tf.cast(codes, tf.int32), owners, validate=False)
    return tf.strings.unicode_encode(rows[:, 1:], "UTF-8")


def _run_of(ranks: Tensor) -> Tensor:
    """Counts the base characters, so that each shares its number with the marks after it."""
    return tf.cumsum(tf.cast(ranks == 0, tf.int64)) - 1


def _look_up(table: Mapping[int, Any], wanted: Tensor, default: Any) -> Tensor:
    keys, values = (
        tf.constant(part, tf.int64) for part in zip(*sorted(table.items()), strict=True)
    )
    place = tf.minimum(tf.searchsorted(keys, wanted), len(table) - 1)
    found = tf.gather(keys, place) == wanted
    found = found[:, None] if values.shape.rank == 2 else found
    return tf.where(found, tf.gather(values, place), tf.cast(default, tf.int64))


@functools.cache
def _tables() -> tuple[dict[int, list[int]], dict[int, int], dict[int, int]]:
    """By code point, the decompositions and combining classes; by pair, what it composes to."""
    decompositions, classes, pairs = {}, {}, {}
    for code in range(_CODES):
        character = chr(code)
        if rank := unicodedata.combining(character):
            classes[code] = rank
        if unicodedata.is_normalized("NFD", character):
            continue
        parts = unicodedata.normalize("NFD", character)
        decompositions[code] = [*map(ord, parts), *[-1] * (_LONGEST_DECOMPOSITION - len(parts))]
        if unicodedata.is_normalized("NFC", character):
            base = unicodedata.normalize("NFC", parts[:-1])
            pairs[ord(base) * _CODES + ord(parts[-1])] = code
    return decompositions, classes, pairs
