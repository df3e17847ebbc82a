"""Finds where a text mentions the entities on its list, also in other words.

Each name has three forms. Every span of the text is scored against each form by the overlap of
their words, as an F-measure, and the best spans are taken one by one. Weights are integers, so
that NumPy and an exported model round alike.
"""

from typing import NamedTuple

from cyclekeras.graph_text.corpus import MAX_ENTITIES
from cyclekeras.graph_text.preprocessing.string_ops import (
    Array,
    Rules,
    StringOps,
    Strings,
    compact,
    trim,
)
from cyclekeras.graph_text.preprocessing.tokens import Tokens, fits, keys, spell_entities, tokenize
from cyclekeras.graph_text.preprocessing.vectors import previous, running_sum

_MONTHS = "January February March April May June July August September October November December"

HEAD: Rules = [(r"^(.+?)(?: ?\(|, ).*$", r"\1")]
DATE: Rules = [
    (rf"^([0-9]{{4}})-{number:02}-([0-9]{{2}})$", rf"\2 {month} \1")
    for number, month in enumerate(_MONTHS.split(), 1)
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
_LEAST_SHARE = 20
_IN_A_NAME = r" ?[\p{Lu}\p{N}].*|-"
_SHORT_WORD = r" ?(?:The|\p{Lu}\p{Ll})"
_SPARE_WORDS = 3
_SAME = 10
_BIGRAM_BUCKETS = 251


class Mentions(NamedTuple):
    """For each word: the entity that it helps to name, or -1, and whether it is the first word."""

    entity: Array
    starts: Array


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
    similarity = str_ops.cast(_similarity(str_ops, form_keys, text_keys), "int8")
    weights = ops.take(_weights(str_ops, form_keys), forms.index)
    form_weight = ops.sum(weights, axis=1)
    # The forms of each text's entities, (texts, entities, forms), but only of those it may mention.
    listed = slots[..., None] + ops.arange(len(_FORMS)) * ops.shape(spelt)[0]
    chosen = _shortlist(str_ops, text, forms, similarity, weights, listed)
    listed = ops.take_along_axis(listed, ops.maximum(chosen, 0)[..., None], axis=1)
    used, listed = str_ops.unique(listed)
    used = str_ops.cast(used, "int32")
    forms, form_weight = (
        Tokens(forms.words, ops.take(forms.index, used, axis=0)),
        ops.take(form_weight, used),
    )
    # How well each distinct word of the texts fits each form.
    fit = str_ops.cast(ops.max(ops.take(similarity, forms.index, axis=0), axis=1), "int32")

    word_weight = ops.take(_weights(str_ops, text_keys), text.index)
    length = ops.shape(text.index)[1]
    name_length = ops.sum(ops.take(str_ops.cast(form_keys != "", "int32"), forms.index), axis=1)
    longest = ops.where(chosen < 0, 0, ops.take(name_length, listed[..., 0]) + _SPARE_WORDS)
    ends = ops.arange(length)[:, None] + ops.arange(ops.clip(ops.max(longest), 1, length)) + 1
    allowed = (ends <= length) & (ends - ops.arange(length)[:, None] <= longest[..., None, None])
    ends = ops.minimum(ends, length)
    span_weight = _span_sums(str_ops, word_weight, ends)[:, None]

    def word_fits(of_forms: Array, number: int) -> Array:
        """(texts, entities, words), from a table by form and distinct word."""
        place = listed[..., number, None] * ops.shape(text_keys)[0] + text.index[:, None, :]
        return ops.take(of_forms, place)

    score = priority = 0.0
    fitting = [word_fits(fit, number) for number in range(len(_FORMS))]
    for number, (_, worth, barred) in enumerate(_FORMS):
        form = listed[..., number]
        counted = ops.where(
            ops.take(str_ops.matches(text.words, barred), text.index), 0, word_weight
        )
        mass = _span_sums(str_ops, fitting[number] * counted[:, None], ends) / _SAME
        wanted = str_ops.cast(ops.take(form_weight, form), "float32")[..., None, None]
        mass = ops.where(allowed, ops.minimum(mass, wanted), 0.0)
        found = worth * 2 * mass / ops.maximum(span_weight + wanted, 1.0)
        score = ops.maximum(score, found)
        # A long name goes before a short one inside it.
        priority = ops.maximum(priority, found + mass / (mass + 30))
    first = word_fits(ops.take(similarity, forms.index[:, 0], axis=0), 0)
    anchors = str_ops.cast(_anchors(str_ops, text, first, *fitting), "int32")
    score = ops.where(
        (score >= _REPEAT_SCORE) | (_span_sums(str_ops, anchors, ends) > 0), score, 0.0
    )
    owner, starts, percent = _choose(str_ops, score, priority, ends)
    entity = ops.take_along_axis(chosen, ops.maximum(owner, 0), axis=1)
    return Mentions(ops.where(owner < 0, -1, entity), starts), percent


def _anchors(
    str_ops: StringOps, text: Tokens, first: Array, whole: Array, head: Array, other: Array
) -> Array:
    """The words, (texts, entities, words), on which a poor match may rest.

    Such a word is the name's first, or is written as a name and is no mere qualifier. It is not
    part of another name: "Eisner Award" is no mention of the Eagle Award.
    """
    ops = str_ops.ops
    in_name = fits(str_ops, text, _IN_A_NAME) & ~fits(str_ops, text, _SHORT_WORD)
    texts, entities, length = (ops.shape(whole)[axis] for axis in range(3))
    run = running_sum(str_ops, ~(in_name & previous(ops, in_name)))[:, None] - 1
    run = run + ops.reshape(ops.arange(texts * entities) * length, (texts, entities, 1))
    foreign = (in_name & ~fits(str_ops, text, "-"))[:, None] & (whole + other == 0)
    foreign = ops.take(str_ops.segment_max(foreign, run, texts * entities * length), run) > 0
    return ~foreign & ((first > _SAME // 2) | (in_name[:, None] & ((head > 0) | (other > whole))))


def _shortlist(
    str_ops: StringOps,
    text: Tokens,
    forms: Tokens,
    similarity: Array,
    weights: Array,
    listed: Array,
) -> Array:
    """The places in each text's list of the entities with enough words in it, padded with -1."""
    ops = str_ops.ops
    in_text = ops.max(ops.take(ops.transpose(similarity), text.index, axis=0), axis=1)
    row = ops.arange(ops.shape(in_text)[0])[:, None, None, None]
    place = row * ops.shape(in_text)[1] + ops.take(forms.index, listed, axis=0)
    weights = ops.take(weights, listed, axis=0)
    mass = ops.sum(str_ops.cast(ops.take(in_text, place), "int32") * weights, axis=-1)
    share = ops.max(100 // _SAME * mass // ops.maximum(ops.sum(weights, axis=-1), 1), axis=-1)
    bar = ops.sort(ops.pad(share, [[0, 0], [0, MAX_ENTITIES]]), axis=1)[:, -MAX_ENTITIES, None]
    places = ops.arange(ops.shape(share)[1]) + 1 + 0 * share
    return trim(ops, compact(ops, places, share >= ops.maximum(bar, _LEAST_SHARE))) - 1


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


def _span_sums(str_ops: StringOps, values: Array, ends: Array) -> Array:
    """The sum over each span along the last axis, which becomes (start, length)."""
    totals = str_ops.cast(str_ops.ops.cumsum(values, axis=-1), "float32")
    before = totals - str_ops.cast(values, "float32")
    return str_ops.ops.take(totals, ends - 1, axis=-1) - before[..., None]


def _choose(str_ops: StringOps, score: Array, priority: Array, ends: Array) -> tuple[Array, ...]:
    """Take the best span of each text, strike out those that overlap it, and repeat."""
    ops = str_ops.ops
    texts, entities, length, lengths = (ops.shape(score)[axis] for axis in range(4))
    position = str_ops.cast(ops.arange(length), "int32")
    # An entity that has no mention yet goes first, and makes do with a poorer one.
    as_first = ops.where(score >= _FIRST_MENTION_SCORE, priority + 0.2, 0.0)
    as_repeat = ops.where(score >= _REPEAT_SCORE, priority, 0.0)

    def take_best(state: tuple[Array, ...]) -> tuple[Array, ...]:
        owner, percent, _ = state
        free = _span_sums(str_ops, str_ops.cast(owner >= 0, "int32"), ends) == 0
        named = ops.any(owner[:, None, :] == ops.arange(entities)[:, None], axis=-1)
        offers = ops.where(free[:, None], ops.where(named[..., None, None], as_repeat, as_first), 0)
        offers = ops.reshape(offers, (texts, -1))
        best = str_ops.cast(ops.argmax(offers, axis=1), "int32")[:, None]
        taken = ops.max(offers, axis=1)[:, None] > 0
        start = best // lengths % length
        inside = taken & (position >= start) & (position <= start + best % lengths)
        owner = ops.where(inside, best // (lengths * length), owner)
        found = str_ops.cast(100 * ops.take_along_axis(flat_score, best, axis=1), "int32")
        return owner, ops.where(taken & (position == start), found, percent), ops.any(taken)

    flat_score = ops.reshape(score, (texts, -1))
    zeros = str_ops.cast(ops.zeros_like(score[:, 0, :, 0]), "int32")
    state = (zeros - 1, zeros, ops.any(as_first > 0))
    owner, percent, _ = str_ops.loop(lambda state: state[2], take_best, state)
    return owner, percent > 0, percent
