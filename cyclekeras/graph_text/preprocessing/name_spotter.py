"""Marks what looks like a name in raw training texts, before any tagger has learnt to."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex

from cyclekeras.graph_text.preprocessing.gazetteer import FIRST, FURTHER, OUTSIDE
from cyclekeras.graph_text.preprocessing.sentences import sentence_starts
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps
from cyclekeras.graph_text.preprocessing.tokens import (
    CAPITALISED,
    Tokens,
    fits,
    spell_entities,
    tokenize,
)
from cyclekeras.graph_text.preprocessing.vectors import following, previous

_SAMPLED = 20_000
_TEXTS_AT_ONCE = 256
_STOPS = ("", ".", "!", "?")
_CONNECTOR = regex.compile(r"(?<=\p{Lu}\p{Ll}+)( \p{Ll}+)(?= \p{Lu})")
_FEWEST_USES, _BOUND_SHARE, _FUNCTION_WORD_SHARE = 3, 0.6, 0.002


class NameSpotter:
    """A name is a run of capitalised words and numbers, or a word that the graphs have as a name.

    A run goes on over the commonest link in the graphs' names, such as "of", over marks with no
    space around them, and into words that the texts seldom have apart from it. A sentence's first
    word is no name if the texts mostly have it in lower case.
    """

    def __init__(self, texts: Sequence[str], names: Sequence[str]) -> None:
        self._str_ops = str_ops = StringOps()
        spelt = spell_entities(str_ops, str_ops.strings(["", *names[:_SAMPLED]]))
        links = Counter(link for name in spelt for link in _CONNECTOR.findall(name))
        self._link = "|".join([r"[-–/&'’]", *(link for link, _ in links.most_common(1))])
        self._is_known = str_ops.table({f" {name.lower()}": 1 for name in spelt})
        words: list[str] = []
        for part in itertools.batched(texts[:_SAMPLED], _TEXTS_AT_ONCE):
            tokens = tokenize(str_ops, str_ops.strings(part))
            words += tokens.words[tokens.index].flat
        inner = Counter(w for before, w in itertools.pairwise(words) if before not in _STOPS)
        common = (word for word in set(words) if inner[word.lower()] > 2 * inner[word])
        self._is_common = str_ops.table(dict.fromkeys(common, 1))
        self._is_bound = str_ops.table(dict.fromkeys(_bound_pairs(words), 1))

    def tags(self, text: Tokens) -> Array:
        """The tags of `preprocessing.gazetteer`, (texts, length)."""
        str_ops, flat = self._str_ops, Tokens(text.words, text.index.ravel())

        def word_is(pattern: str) -> Array:
            return fits(str_ops, flat, pattern)

        lower, starts = str_ops.lower(flat.words), sentence_starts(str_ops, flat)
        bound = self._is_bound(previous(np, lower[flat.index], "") + lower[flat.index]) > 0
        common = (self._is_common(flat.words) > 0)[flat.index]
        named = word_is(f"{CAPITALISED}| ?[0-9].*") & ~(starts & common)
        hyphen = word_is("-")
        while (
            further := bound & previous(np, named | (hyphen & previous(np, named))) & ~named
        ).any():
            named |= further
        spaced = word_is(" .*")
        links = word_is(self._link) & (spaced == following(np, spaced))
        # As in "J. Smith" and "May 4, 1999".
        links |= word_is(r"\.") & ~following(np, starts)
        day, year = word_is(" [0-9]{1,2}(?:st|nd|rd|th)?"), word_is(" [0-9]{4}")
        links |= word_is(",") & previous(np, day) & following(np, year)
        inside = named | (links & previous(np, named) & following(np, named))
        tags = np.where(inside, np.where(previous(np, inside) & ~starts, FURTHER, FIRST), OUTSIDE)
        known = ~inside & (self._is_known(lower) > 0)[flat.index]
        return np.where(known, FIRST, tags).reshape(text.index.shape)


def _bound_pairs(words: Sequence[str]) -> list[str]:
    """Neighbours of which one seldom occurs without the other. The second is no function word."""
    words = [word.lower() for word in words]
    uses = Counter(filter(None, words))
    most = max(_FUNCTION_WORD_SHARE * uses.total(), _FEWEST_USES)
    return [
        first + second
        for (first, second), count in Counter(itertools.pairwise(words)).items()
        if first and second.strip().isalpha() and uses[second] < most
        if count >= max(_FEWEST_USES, _BOUND_SHARE * min(uses[first], uses[second]))
    ]
