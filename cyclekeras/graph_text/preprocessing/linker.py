"""Finds where a text mentions the entities on its list, also in other words.

Each name has three forms. Every span of the text is scored against each form by the overlap of
their words, as an F-measure, and the best spans are taken one by one. Weights are integers, so
that NumPy and an exported model round alike.
"""

from typing import Any, NamedTuple

from cyclekeras.graph_text.preprocessing.string_ops import (
    Array,
    Rules,
    StringOps,
    Strings,
)
from cyclekeras.graph_text.preprocessing.tokens import Tokens, fits, keys, spell_entities, tokenize
from cyclekeras.graph_text.preprocessing.vectors import (
    group_ids,
    group_max,
    numbers,
    previous,
    running_sum,
)

MONTHS = "January February March April May June July August September October November December"

HEAD: Rules = [(r"^(.+?)(?: ?\(|, ).*$", r"\1")]
DATE: Rules = [
    (rf"^([0-9]{{4}})-{number:02}-([0-9]{{2}})$", rf"\2 {month} \1")
    for number, month in enumerate(MONTHS.split(), 1)
]
_DATE_OR_INITIALS: Rules = [
    *DATE,
    (r"^(\p{Lu})\p{Ll}+ (\p{Lu})\p{Ll}+$", r"\1\2"),
    (r"^(\p{Lu})\p{Ll}+ (?:\p{Ll}+ )*(\p{Lu})\p{Ll}+ (?:\p{Ll}+ )*(\p{Lu})\p{Ll}+$", r"\1\2\3"),
]
# Each form, what a perfect match with it is worth, and the words that cannot be part of it.
_FORMS: list[tuple[Rules, float, str]] = [
    ([], 1.0, ""),
    (HEAD, 0.9, ""),
    (_DATE_OR_INITIALS, 0.9, r" ?\p{L}\p{Ll}"),
]

_FIRST_MENTION_SCORE = 0.4
_REPEAT_SCORE = 0.75
_LEAST_PART = 5  # With less than a fifth of a name, no span can reach those scores.
_PRIORITY_UNIT = 100_000
_IN_A_NAME = r" ?[\p{Lu}\p{N}].*|-"
_SHORT_WORD = r" ?(?:The|\p{Lu}\p{Ll})"
_SPARE_WORDS = 3
_SAME = 10
_BIGRAM_BUCKETS = 251


class Mentions(NamedTuple):
    """For each word: the entity that it helps to name, or -1, and whether it is the first word."""

    entity: Array
    starts: Array


class _Offers(NamedTuple):
    """Spans that may be mentions, by flat position. A `good` one may repeat an earlier mention."""

    pair: Array
    slot: Array
    start: Array
    end: Array
    good: Array
    percent: Array
    priority: Array


def link(str_ops: StringOps, text: Tokens, names: Strings, slots: Array) -> Mentions:
    """Find the mentions in a batch of texts.

    Args:
        names: A vector of entity names, "" among them for padding.
        slots: The entities of each text, as an index into `names`, of shape (texts, entities).
    """
    return scored_links(str_ops, text, names, slots)[0]


def scored_links(
    str_ops: StringOps, text: Tokens, names: Strings, slots: Array
) -> tuple[Mentions, Array]:
    """As `link`, with the score of each mention, in percent, at its first word."""
    ops = str_ops.ops
    spelt = spell_entities(str_ops, names)
    forms = tokenize(
        str_ops, str_ops.concatenate([str_ops.rewrite(spelt, rules) for rules, *_ in _FORMS])
    )
    form_keys, text_keys = keys(str_ops, forms.words), keys(str_ops, text.words)
    similarity = _similarity(str_ops, text_keys, form_keys)
    weights = str_ops.take(_weights(str_ops, form_keys), forms.index)

    # From here on, a row is a pair of a text and an entity that has enough of its words there.
    listed = slots[..., None] + ops.arange(len(_FORMS)) * ops.shape(spelt)[0]
    pairs = _shortlist(str_ops, text, forms, similarity, weights, listed)
    row, slot = pairs // ops.shape(slots)[1], pairs % ops.shape(slots)[1]
    form = ops.take(ops.reshape(listed, (-1, len(_FORMS))), pairs, axis=0)
    lengths = str_ops.take(running_sum(str_ops, weights > 0)[:, -1], form)
    form_words = ops.take(forms.index[:, : _most(ops, lengths)], form, axis=0)
    words = Tokens(text.words, ops.take(text.index, row, axis=0))
    # How well each word of the text fits each word of each form.
    place = words.index[:, None, None] * ops.shape(form_keys)[0] + form_words[..., None]
    by_word = str_ops.take(similarity, place)
    fit = ops.max(by_word, axis=2)

    # A best span starts at a word that fits. `begin` and `end` count through all the rows.
    length = ops.shape(text.index)[1]
    begin = str_ops.positions(ops.reshape(ops.max(fit, axis=1) > 0, [-1]))[:, None]
    pair = begin // length
    longest = ops.minimum(str_ops.take(lengths[:, 0], pair) + _SPARE_WORDS, length - begin % length)
    size = ops.arange(_most(ops, longest)) + 1
    spans = str_ops.positions(ops.reshape(size <= longest, [-1]))
    begin, end = str_ops.take(begin + 0 * size, spans), str_ops.take(begin + size, spans)
    pair = begin // length

    def total(values: Array) -> Array:
        return str_ops.cast(_span_sums(str_ops, values, begin, end), "float32")

    word_weight = str_ops.take(_weights(str_ops, text_keys), words.index)
    span_weight, form_weight = total(word_weight), str_ops.take(ops.sum(weights, axis=1), form)
    score = priority = 0.0
    for number, (_, worth, barred) in enumerate(_FORMS):
        counted = ops.where(fits(str_ops, words, barred), 0, word_weight)
        wanted = str_ops.cast(str_ops.take(form_weight[:, number], pair), "float32")
        mass = ops.minimum(total(fit[:, number] * counted) / _SAME, wanted)
        found = worth * 2 * mass / ops.maximum(span_weight + wanted, 1.0)
        score = ops.maximum(score, found)
        # A long name goes before a short one inside it.
        priority = ops.maximum(priority, found + mass / (mass + 30))

    anchored = total(_anchors(str_ops, words, by_word[:, 0, 0], fit)) > 0
    good = score >= _REPEAT_SCORE
    offered = str_ops.positions(good | (anchored & (score >= _FIRST_MENTION_SCORE)))
    start = str_ops.take(row, pair) * length + begin % length
    whole = (str_ops.cast(x, "int32") for x in (100 * score, _PRIORITY_UNIT * priority))
    offers = _Offers(pair, str_ops.take(slot, pair), start, start + end - begin, good, *whole)
    return _choose(str_ops, _Offers(*(str_ops.take(x, offered) for x in offers)), text.index)


def _most(ops: Any, counts: Array) -> Array:
    """The greatest count, and 1 if there is none."""
    return ops.max(ops.pad(ops.reshape(counts, [-1]), [[0, 1]], constant_values=1))


def _shortlist(
    str_ops: StringOps,
    text: Tokens,
    forms: Tokens,
    similarity: Array,
    weights: Array,
    listed: Array,
) -> Array:
    """The flat places in (texts, entities) where the text has enough of the words of a form."""
    ops = str_ops.ops
    in_text = ops.max(ops.take(similarity, text.index, axis=0), axis=1)
    row = numbers(str_ops, in_text)[:, None, None, None]
    place = row * ops.shape(in_text)[1] + ops.take(forms.index, listed, axis=0)
    weights = ops.take(weights, listed, axis=0)
    mass = ops.sum(str_ops.take(in_text, place) * weights, axis=-1)
    enough = _LEAST_PART * mass > _SAME * ops.sum(weights, axis=-1)
    return str_ops.positions(ops.reshape(ops.any(enough, axis=-1), [-1]))


def _anchors(str_ops: StringOps, words: Tokens, first: Array, fit: Array) -> Array:
    """The words on which a poor match may rest, given their fit to a name's first word and forms.

    Such a word is the name's first, or is written as a name and is no mere qualifier. It is not
    part of another name: "Eisner Award" is no mention of the Eagle Award.
    """
    ops, (whole, head, other) = str_ops.ops, (fit[:, n] for n in range(len(_FORMS)))
    in_name = fits(str_ops, words, _IN_A_NAME) & ~fits(str_ops, words, _SHORT_WORD)
    run = running_sum(str_ops, ops.reshape(~(in_name & previous(ops, in_name)), [-1]))
    foreign = in_name & ~fits(str_ops, words, "-") & (whole + other == 0)
    foreign = ops.reshape(group_max(str_ops, ops.reshape(foreign, [-1]), run), ops.shape(first))
    return (foreign == 0) & ((first > _SAME // 2) | (in_name & ((head > 0) | (other > whole))))


def _bigram_bags(str_ops: StringOps, strings: Strings) -> Array:
    """For each string of a vector, a 1 at the hash of each pair of neighbouring characters."""
    ops, codes = str_ops.ops, str_ops.code_points(strings)
    count, before = ops.shape(codes)[0], ops.pad(codes[:, :-1], [[0, 0], [1, 0]])
    place = ops.arange(count)[:, None] * _BIGRAM_BUCKETS + (before * 31 + codes) % _BIGRAM_BUCKETS
    bags = str_ops.segment_max(codes + before > 0, place, count * _BIGRAM_BUCKETS)
    return str_ops.cast(ops.reshape(bags, (count, _BIGRAM_BUCKETS)), "float32")


def _weights(str_ops: StringOps, words: Strings) -> Array:
    """Short words say little and punctuation less, in any language. Numbers say much."""
    ops = str_ops.ops
    letters = ops.sum(str_ops.cast(str_ops.code_points(words) > 0, "int32"), axis=1)
    weight = ops.where(str_ops.matches(words, r"[0-9].*|\p{Han}"), 20, 4 * ops.minimum(letters, 5))
    return str_ops.cast(ops.where(str_ops.matches(words, r"[^\p{L}\p{N}]"), 1, weight), "int32")


def _similarity(str_ops: StringOps, rows: Strings, columns: Strings) -> Array:
    """From 0 to `_SAME`, for each pair of keys. Numbers match exactly or not at all."""
    ops = str_ops.ops
    both, count = str_ops.concatenate([rows, columns]), ops.shape(rows)[0]

    def same(strings: Strings) -> Array:
        ids = str_ops.unique(strings)[1]
        return ids[:count, None] == ids[None, count:]

    def same_start(letters: int) -> Array:
        return same(str_ops.rewrite(both, [(f"^(.{{{letters}}}).+$", r"\1")]))

    bag = _bigram_bags(str_ops, both)
    size = str_ops.cast(ops.sum(bag, axis=1), "int32")
    shared = str_ops.cast(ops.matmul(bag[:count], ops.transpose(bag[count:])), "int32")
    dice = 2 * _SAME * shared // ops.maximum(size[:count, None] + size[None, count:], 1)

    near = ops.where((dice >= 6) | ((dice >= 5) & same_start(2)), ops.minimum(dice + 1, 9), 0)
    near = ops.maximum(near, ops.where(same_start(4), 8, ops.where(same_start(3), 5, 0)))
    word = str_ops.matches(both, r"\p{L}\p{M}*\p{L}[\p{L}\p{M}]*")
    near = ops.where(word[:count, None] & word[None, count:], near, 0)
    return ops.where(same(both), _SAME, near)


def _span_sums(str_ops: StringOps, values: Array, start: Array, end: Array) -> Array:
    """The sum over each span [start, end) of the flattened values."""
    ops = str_ops.ops
    before = ops.pad(running_sum(str_ops, ops.reshape(values, [-1])), [[1, 0]])
    return str_ops.take(before, end) - str_ops.take(before, start)


def _choose(str_ops: StringOps, offers: _Offers, words: Array) -> tuple[Mentions, Array]:
    """Take the best span of each text, strike out those that overlap it, and repeat."""
    ops = str_ops.ops
    texts, length = ops.shape(words)[0], ops.shape(words)[1]
    position, count = ops.arange(length), ops.shape(offers.pair)[0]
    pair = group_ids(str_ops, offers.pair)

    def take_best(state: tuple[Array, ...]) -> tuple[Array, ...]:
        left, named, owner, percent = state
        text = str_ops.take(offers.start, left) // length
        # An entity that has no mention yet goes first, and makes do with a poorer one.
        bonus = (1 - str_ops.take(named, str_ops.take(pair, left))) * (_PRIORITY_UNIT // 5)
        priority = str_ops.take(offers.priority, left) + bonus
        is_best = priority == str_ops.take(str_ops.segment_max(priority, text, texts), text)
        from_end = str_ops.segment_max(ops.where(is_best, count - left, 0), text, texts)[:, None]
        best = _Offers(
            *(str_ops.take(x, count - ops.maximum(from_end, 1)) for x in offers._replace(pair=pair))
        )
        start = ops.where(from_end > 0, best.start % length, length)
        inside = (position >= start) & (position < start + best.end - best.start)
        owner = ops.where(inside, best.slot, owner)
        percent = ops.where(position == start, best.percent, percent)
        named = ops.maximum(named, str_ops.segment_max(from_end > 0, best.pair, count))
        spans = (str_ops.take(part, left) for part in (offers.start, offers.end))
        free = _span_sums(str_ops, owner >= 0, *spans) == 0
        free &= str_ops.take(offers.good, left) | (
            str_ops.take(named, str_ops.take(pair, left)) == 0
        )
        return str_ops.take(left, str_ops.positions(free)), named, owner, percent

    state = numbers(str_ops, pair), 0 * pair, 0 * words - 1, 0 * words
    *_, owner, percent = str_ops.loop(lambda state: ops.shape(state[0])[0] > 0, take_best, state)
    return Mentions(owner, percent > 0), percent
