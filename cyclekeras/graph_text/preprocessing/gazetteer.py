"""Finds the entities of texts that come without a list: known names, and spans a tagger marks."""

import functools
from collections.abc import Sequence

import numpy as np

from cyclekeras.graph_text.preprocessing.linker import DATE, HEAD, bigram_bags
from cyclekeras.graph_text.preprocessing.string_ops import (
    Array,
    Rules,
    StringOps,
    Strings,
    compact,
    trim,
)
from cyclekeras.graph_text.preprocessing.tokens import Tokens, keys, spell_entities, tokenize

OUTSIDE, FIRST, FURTHER = range(TAGS := 3)
"""A tagger's answers for a word: in no name, the first word of one, a later word."""

UNSURE = -1
"""A word whose tag is not known, and that training leaves out."""

_PUNCTUATION = r"[^\p{L}\p{N}]?"
_DAY_FIRST = r"^([0-9]{2}) (\p{L}+) ([0-9]{4})$"
_ALIASES: list[Rules] = [
    [],
    HEAD,
    DATE,
    [*DATE, (_DAY_FIRST, r"\2 \1 \3")],
    [*DATE, (_DAY_FIRST, r"\1 of \2 \3")],
    [(r"^(?:The|A) (.+ .+)$", r"\1")],
]
_DIGITS: Rules = [(r"[^0-9]", "")]
_ALIKE = 0.72
_NEW_SHARE = 3


class Gazetteer:
    """Matches whole names, ignoring case, accents and punctuation. The longest match wins.

    A name also matches without what follows a comma or bracket, and a date in words. Of names that
    are spelt alike, the first is used.
    """

    def __init__(self, str_ops: StringOps, names: Sequence[str]) -> None:
        self.str_ops = str_ops
        self._names = str_ops.strings(["", *names])
        host = StringOps()
        spelt = spell_entities(host, host.strings(["", *names]))
        self._aliases: dict[str, int] = {}
        for rules in _ALIASES:
            for number, phrase in enumerate(_phrases(host, host.rewrite(spelt, rules))):
                self._aliases.setdefault(phrase, number)
        self._most_words = max(1, *(phrase.count(" ") for phrase in self._aliases))
        self._look_up = str_ops.table(self._aliases)
        digits = host.rewrite(host.strings(list(self._aliases)), _DIGITS)
        ids = {string: number for number, string in enumerate(dict.fromkeys(digits), 1)}
        self._digits_id, self._digits = str_ops.table(ids), host.table(ids)(digits)

    def find(self, text: Tokens, tags: Array | None = None, taken: Array | None = None) -> Strings:
        """The entities of each text, (texts, entities), padded with "".

        Args:
            tags: A tagger's answers. A span of which a third or more is no known name is a name of
                its own, unless it is much like a known one.
            taken: Words to leave out.
        """
        str_ops, ops = self.str_ops, self.str_ops.ops
        real = ops.take(~str_ops.matches(keys(str_ops, text.words), _PUNCTUATION), text.index)
        found, covers = self._match(text, real)
        if taken is not None:
            found = ops.where(ops.any(covers & taken[:, None], axis=-1), 0, found)
        names = str_ops.take(self._names, found)
        if tags is not None:
            spans = self._spans(tags, real, ops.any(covers, axis=1), taken)
            inside = ops.all(~covers | ops.any(spans, axis=1)[:, None], axis=-1)
            unsure = ops.sum(str_ops.cast(covers, "int32"), axis=-1) == 1
            unsure &= ~ops.any(covers & (tags != OUTSIDE)[:, None], axis=-1)
            names = str_ops.where(inside | unsure, "", names)
            new = str_ops.join(
                str_ops.where(spans, str_ops.take(text.words, text.index)[:, None], "")
            )
            names = str_ops.concatenate(
                [names, self._resolve(str_ops.rewrite(new, [("^ ", "")]))], axis=1
            )
        return _distinct(str_ops, names)

    def _match(self, text: Tokens, real: Array) -> tuple[Array, Array]:
        """Known names (texts, matches), padded with 0, and their words (texts, matches, words)."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        index = compact(ops, text.index + 1, real)
        words = str_ops.concatenate([str_ops.strings([" "]), keys(str_ops, text.words) + " "])
        position = str_ops.cast(ops.arange(ops.shape(index)[1]), "int32")

        found, end, phrase = (
            ops.zeros_like(index),
            ops.zeros_like(index),
            str_ops.take(words, index),
        )
        for length in range(1, self._most_words + 1):
            name = self._look_up(phrase)
            found, end = (
                ops.where(name > 0, name, found),
                ops.where(name > 0, position + length, end),
            )
            index = ops.pad(index[:, 1:], [[0, 0], [0, 1]])
            phrase = phrase + str_ops.take(words, index)

        earlier = position[:, None] > position
        kept = (found > 0) & ~ops.any(earlier & (end[:, None, :] >= end[:, :, None]), axis=-1)
        found = trim(ops, compact(ops, found, kept))
        start, end = (
            compact(ops, x, kept)[:, : ops.shape(found)[1], None] for x in (position + 0 * end, end)
        )
        rank = ops.cumsum(str_ops.cast(real, "int32"), axis=1)[:, None] - 1
        return found, real[:, None] & (rank >= start) & (rank < end)

    def _spans(self, tags: Array, real: Array, known: Array, taken: Array | None) -> Array:
        """(texts, spans, words): the words of each tagged span that is a name of its own."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        tagged = tags != OUTSIDE
        starts = (tags == FIRST) | (tagged & ~ops.pad(tagged[:, :-1], [[0, 0], [1, 0]]))
        number = ops.where(tagged, ops.cumsum(str_ops.cast(starts, "int32"), axis=1), 0)
        spans = number[:, None] == ops.arange(ops.maximum(ops.max(number), 1))[:, None] + 1

        def count(words: Array) -> Array:
            return ops.sum(str_ops.cast(spans & words[:, None], "int32"), axis=-1, keepdims=True)

        new = _NEW_SHARE * count(real & ~known) >= ops.maximum(count(real), 1)
        return spans & new if taken is None else spans & new & (count(taken) == 0)

    def _resolve(self, spans: Strings) -> Strings:
        """Each span, or the known name that has its digits and nearly its pairs of letters."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        distinct, index = str_ops.unique(spans)
        phrases = _phrases(str_ops, distinct)
        bags, known = bigram_bags(str_ops, phrases), str_ops.cast(self._bags, "float32")
        sizes = ops.sum(bags, axis=1)[:, None] + ops.sum(known, axis=0)
        dice = 2 * ops.matmul(bags, known) / ops.maximum(sizes, 1.0)
        digits = self._digits_id(str_ops.rewrite(phrases, _DIGITS))
        dice = ops.where(digits[:, None] == self._digits, dice, 0.0)
        nearest = ops.take(np.array([*self._aliases.values()], "int32"), ops.argmax(dice, axis=1))
        alike = ops.max(dice, axis=1) >= _ALIKE
        return str_ops.take(
            str_ops.where(alike, str_ops.take(self._names, nearest), distinct), index
        )

    @functools.cached_property
    def _bags(self) -> np.ndarray:
        host, aliases = StringOps(), list(self._aliases)
        rows = [host.strings(aliases[i : i + 1000]) for i in range(0, len(aliases), 1000)]
        return np.concatenate([bigram_bags(host, some) > 0 for some in rows]).T


def _phrases(str_ops: StringOps, names: Strings) -> Strings:
    """The keys of each name's words, each followed by a space."""
    tokens = tokenize(str_ops, names)
    words = keys(str_ops, tokens.words)
    words = str_ops.where(str_ops.matches(words, _PUNCTUATION), "", words + " ")
    return str_ops.join(str_ops.take(words, tokens.index))


def _distinct(str_ops: StringOps, names: Strings) -> Strings:
    ops = str_ops.ops
    strings, index = str_ops.unique(names)
    position = ops.arange(ops.shape(index)[1])
    again = (index[:, :, None] == index[:, None]) & (position[:, None] > position)
    index = trim(ops, compact(ops, index + 1, (names != "") & ~ops.any(again, axis=-1)))
    return str_ops.take(str_ops.concatenate([str_ops.strings([""]), strings]), index)
