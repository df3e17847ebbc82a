"""Divides documents into passages of whole sentences, which the networks read one by one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cyclekeras.graph_text.extraction.words import Words
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps
from cyclekeras.graph_text.preprocessing.tokens import ARTICLE, CAPITALISED, Tokens, fits
from cyclekeras.graph_text.preprocessing.vectors import (
    following,
    group_max,
    latest,
    numbers,
    previous,
    running_sum,
    visited,
)

PASSAGE_WORDS = 72
"""The size of a passage. Punctuation marks count, so this is about 64 words of prose."""

# A sentence that fills a passage still gets this much context, and its pieces leave room for it.
_LEAST_CONTEXT = PASSAGE_WORDS // 4
_LONGEST_NAME = PASSAGE_WORDS // 8

_MOST_ROWS = 128
_MOST_PAIRS = 128 * 20**2
_MOST_PADDING = 256


class Passages(NamedTuple):
    """Each passage is a few runs of words, (passages, runs): context, and last what is new."""

    start: Array
    length: Array


def plain_passages(str_ops: StringOps, words: Words) -> Passages:
    """Passages without context, which hold each word once."""
    ops = str_ops.ops
    capitalised = fits(str_ops, words.tokens, CAPITALISED)
    cut = _cuts(str_ops, capitalised & previous(ops, capitalised) & ~words.sentences)
    return _packed(str_ops, words, _bounds(str_ops, words.sentences, cut), [])


def passages_in_context(str_ops: StringOps, words: Words, named: Array, starts: Array) -> Passages:
    """Passages that begin with the sentence before and, where they need it, with their topic.

    Args:
        named, starts: Which words are in a mention, and which are the first of one.
    """
    ops = str_ops.ops
    sentences, cut = words.sentences & (starts | ~named), _cuts(str_ops, named & ~starts)
    bounds = _bounds(str_ops, sentences, cut)
    first, size = bounds[:-1], bounds[1:] - bounds[:-1]
    opens = str_ops.take(words.text != previous(ops, words.text, -1), first)

    # A topic is a sentence that begins with a name. The others go on about the last one.
    name = starts & ~fits(str_ops, words.tokens, r" ?\p{N}.*")
    name |= fits(str_ops, words.tokens, rf"{ARTICLE}| ?\p{{P}}") & following(ops, name)
    is_topic = opens | str_ops.take(name & sentences, first)
    topic, before = latest(str_ops, is_topic), ops.maximum(numbers(str_ops, first) - 1, 0)

    room = ops.maximum(PASSAGE_WORDS - size, _LEAST_CONTEXT)
    for_topic = ops.minimum(str_ops.take(size, topic), ops.minimum(room // 2, _LEAST_CONTEXT))
    for_topic = ops.where(topic < before, for_topic, 0)
    for_before = ops.where(opens, 0, ops.minimum(str_ops.take(size, before), room - for_topic))

    def shortened(sentence: Array, most: Array) -> list[tuple[Array, Array]]:
        """The sentence's beginning, which has its subject, and its closing mark."""
        start, end = str_ops.take(first, sentence), str_ops.take(bounds, sentence + 1)
        stop = start + ops.maximum(most - 1, 0)
        stop = ops.where(most < end - start, ops.maximum(str_ops.take(cut, stop), start), stop)
        return [(start, stop - start), (end - 1, ops.minimum(most, 1))]

    head, close = shortened(before, for_before)
    # A later piece of a long sentence overlaps with the end of the piece before.
    goes_on, tail = ~str_ops.take(sentences, first), str_ops.take(cut, first - for_before)
    head = ops.where(goes_on, tail, head[0]), ops.where(goes_on, first - 1 - tail, head[1])
    return _packed(str_ops, words, bounds, [*shortened(topic, for_topic), head, close])


def in_buckets(
    str_ops: StringOps,
    passages: Passages,
    chosen: Array,
    entities: Array,
    answer: Callable[[Array], Sequence[Array]],
    empty: Sequence[Array],
) -> Any:
    """Joins the vectors that `answer` gives for the numbers of some passages of like length.

    Args:
        chosen: Which passages to answer.
        entities: How many each has. Many make a bucket small, to save memory.
        empty: A vector of no length for each one that `answer` gives.
    """
    ops = str_ops.ops
    lengths, rows = ops.sum(passages.length, axis=1), str_ops.positions(chosen)
    rows = str_ops.take(rows, str_ops.order(-str_ops.take(lengths, rows)))

    def step(done: Array) -> tuple[Array, Sequence[Array]]:
        some = rows[done : done + _MOST_ROWS]
        rank, length = numbers(str_ops, some), str_ops.take(lengths, some)
        most = ops.max(ops.where(rank[:, None] >= rank, str_ops.take(entities, some), 0), axis=1)
        fit = (rank * most * most <= _MOST_PAIRS) & (
            running_sum(str_ops, length[0] - length) <= _MOST_PADDING
        )
        count = running_sum(str_ops, fit)[-1]
        return done + count, answer(some[:count])

    return str_ops.collect(step, ops.shape(rows)[0], empty)


def batch_of(
    str_ops: StringOps, words: Words, passages: Passages, rows: Array
) -> tuple[Tokens, Array]:
    """Some passages as `tokenize` would give them, and each word's position among all the words."""
    ops = str_ops.ops
    start, length = (ops.take(part, rows, axis=0)[:, None] for part in passages)
    end = running_sum(str_ops, length)
    column = ops.arange(ops.max(end) + 1)[:, None]
    inside = (column >= end - length) & (column < end)
    position = ops.max(ops.where(inside, start + column - end + length, -1), axis=-1)
    position = ops.where(position < 0, ops.shape(words.text)[0] - 1, position)
    strings = str_ops.take(words.tokens.words, str_ops.take(words.tokens.index, position))
    opening = str_ops.rewrite(strings[:, :1], [("^([^ ])", r" \1")])
    return Tokens(*str_ops.unique(str_ops.concatenate([opening, strings[:, 1:]], 1))), position


def _cuts(str_ops: StringOps, joined: Array) -> Array:
    """For each word, where to cut so as not to part a name: before it, or a little earlier."""
    position, free = numbers(str_ops, joined), latest(str_ops, ~joined)
    return str_ops.ops.where(position - free < _LONGEST_NAME, free, position)


def _bounds(str_ops: StringOps, sentences: Array, cut: Array) -> Array:
    """The first word of each sentence, or of each piece of a long one, and then the end."""
    ops = str_ops.ops
    place = numbers(str_ops, sentences) - latest(str_ops, sentences)
    long = group_max(str_ops, place, running_sum(str_ops, sentences)) >= PASSAGE_WORDS
    due = long & (place % (PASSAGE_WORDS - _LEAST_CONTEXT) == 0)
    starts = sentences | (str_ops.segment_max(due, cut, ops.shape(cut)[0]) > 0)
    return ops.pad(str_ops.positions(starts), [[0, 1]], constant_values=ops.shape(cut)[0])


def _packed(
    str_ops: StringOps, words: Words, bounds: Array, context: list[tuple[Array, Array]]
) -> Passages:
    """Fill each passage with sentences. `context` has the runs for one that starts at each."""
    ops, first = str_ops.ops, bounds[:-1]
    limit = first + PASSAGE_WORDS - sum(length for _, length in context)
    limit = ops.minimum(limit, str_ops.count_up_to(words.text, str_ops.take(words.text, first)))
    after = ops.maximum(str_ops.count_up_to(bounds, limit) - 1, numbers(str_ops, first) + 1)
    runs, chosen = [*context, (first, str_ops.take(bounds, after) - first)], visited(str_ops, after)
    return Passages(
        *(ops.take(ops.stack(part, axis=1), chosen, axis=0) for part in zip(*runs, strict=True))
    )
