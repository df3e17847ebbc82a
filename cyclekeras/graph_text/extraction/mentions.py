"""Finds the mentions of entities in whole documents, a passage at a time."""

from typing import NamedTuple

from cyclekeras.graph_text.extraction.passages import Passages, batch_of, in_buckets
from cyclekeras.graph_text.extraction.words import Words
from cyclekeras.graph_text.preprocessing.gazetteer import FIRST, OUTSIDE, Spans
from cyclekeras.graph_text.preprocessing.linker import scored_links
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor, Tagger
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.preprocessing.tokens import spell_entities, without_space
from cyclekeras.graph_text.preprocessing.vectors import (
    first_of_each,
    following,
    group_ids,
    group_max,
    numbers,
)

# In percent. Words that merely begin alike, as Austria and Australia do, score 80.
_PROPER_SCORE = 85
_SURNAME = [(r"^(?:\p{Lu}[^ ,]* )+(\p{Lu}\p{Ll}+)$", r"\1")]
# The linker soon drops the listed names that are not in a passage, so most cost it little.
_DEAR_NAMES = 20


class Listed(NamedTuple):
    """The entities that come with some texts, end to end, and the number of each one's text."""

    name: Strings
    text: Array


def find_mentions(
    preprocessor: Preprocessor,
    tag: Tagger | None,
    words: Words,
    passages: Passages,
    listed: Listed,
    search_all: Array = False,
) -> Spans:
    """The mentions of each text's listed entities or, if it lists none, of any name.

    Args:
        search_all: Look for other names beside the listed ones too.
    """
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops
    spelt = str_ops.positions(preprocessor.attributes.spelt(listed.name) != "")
    listed = Listed(*(str_ops.take(part, spelt) for part in listed))
    linked = link_listed(str_ops, words, passages, listed)
    lists = str_ops.count_up_to(listed.text, words.text) > str_ops.count_up_to(
        listed.text, words.text - 1
    )
    closed = lists & ops.logical_not(search_all)

    def search() -> Spans:
        tags = tag and _tags(preprocessor, tag, words, passages, ~closed)
        taken = closed | (mention_numbers(str_ops, words, linked) > 0)
        found = preprocessor.gazetteer.search(words.tokens, words.sentences, tags, taken)
        both = [str_ops.concatenate(parts) for parts in zip(linked, found, strict=True)]
        order = str_ops.order(both[0])
        return Spans(*(str_ops.take(part, order) for part in both))

    return str_ops.cond(ops.all(closed), lambda: linked, search)


def mention_numbers(str_ops: StringOps, words: Words, spans: Spans) -> Array:
    """For each word, the number of its mention from 1 on, or 0."""
    ops, position = str_ops.ops, numbers(str_ops, words.text)
    number = str_ops.count_up_to(spans.start, position)
    return ops.where(position < str_ops.take(ops.pad(spans.end, [[1, 0]]), number), number, 0)


def link_listed(str_ops: StringOps, words: Words, passages: Passages, listed: Listed) -> Spans:
    """The mentions of the listed entities, in passages that have no context."""
    ops = str_ops.ops
    distinct = first_of_each(str_ops, listed.text, listed.name)
    names = str_ops.concatenate([str_ops.strings([""]), str_ops.take(listed.name, distinct)])
    text, owners = (
        str_ops.take(words.text, passages.start[:, 0]),
        str_ops.take(listed.text, distinct),
    )
    before = str_ops.count_up_to(owners, text - 1)
    count = str_ops.count_up_to(owners, text) - before

    def answer(rows: Array) -> list[Array]:
        tokens, position = batch_of(str_ops, words, passages, rows)
        offset, size = (str_ops.take(part, rows)[:, None] for part in (before, count))
        slot = ops.arange(ops.max(size))
        lists = str_ops.take(names, ops.where(slot < size, offset + slot + 1, 0))
        (entity, starts), score = scored_links(str_ops, tokens, *str_ops.unique(lists))
        ends = (entity >= 0) & following(ops, starts | (entity < 0), True)
        first, last = (str_ops.positions(ops.reshape(mask, [-1])) for mask in (starts, ends))
        found = [str_ops.take(part, first) for part in (position, offset + entity + 1, score)]
        return [*found, str_ops.take(position, last) + 1]

    cost = ops.minimum(count, _DEAR_NAMES) + count // _DEAR_NAMES
    start, entity, score, end = in_buckets(
        str_ops, passages, count > 0, cost, answer, [text[:0]] * 4
    )
    name = str_ops.take(names, entity)
    # A poor match counts only in a passage that names the entity as well as any, or as a surname.
    best = group_max(str_ops, score, group_ids(str_ops, entity))
    passage = str_ops.count_up_to(passages.start[:, 0], start)
    best_here = group_max(str_ops, score, group_ids(str_ops, entity, passage))
    word = without_space(
        str_ops, str_ops.take(words.tokens.words, str_ops.take(words.tokens.index, start))
    )
    surname = (end == start + 1) & (
        word == str_ops.rewrite(spell_entities(str_ops, name), _SURNAME)
    )
    kept = str_ops.positions((best_here >= ops.minimum(best, _PROPER_SCORE)) | surname)
    kept = str_ops.take(kept, str_ops.order(str_ops.take(start, kept)))
    return Spans(*(str_ops.take(part, kept) for part in (start, end, name)))


def _tags(
    preprocessor: Preprocessor, tag: Tagger, words: Words, passages: Passages, wanted: Array
) -> Array:
    """The tag of each word."""
    str_ops, ops = preprocessor.str_ops, preprocessor.str_ops.ops

    def answer(rows: Array) -> list[Array]:
        tokens, position = batch_of(str_ops, words, passages, rows)
        tags = tag(preprocessor.tagger_inputs(tokens))
        # No name reaches from one passage into the next.
        tags = ops.where((position == position[:, :1]) & (tags != OUTSIDE), FIRST, tags)
        return [ops.reshape(part, [-1]) for part in (tags, position)]

    first = passages.start[:, 0]
    tags, position = in_buckets(
        str_ops, passages, str_ops.take(wanted, first), 0 * first, answer, [first[:0]] * 2
    )
    return str_ops.segment_max(tags, position, ops.shape(wanted)[0])
