"""Marks what looks like a name in a raw training text, before any tagger has learnt to."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex

from cyclekeras.graph_text.preprocessing.gazetteer import FIRST, FURTHER, OUTSIDE
from cyclekeras.graph_text.preprocessing.sentences import sentence_starts
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps
from cyclekeras.graph_text.preprocessing.tokens import CAPITALISED, Tokens, fits, spell_entities
from cyclekeras.graph_text.preprocessing.vectors import following, previous

_SAMPLED_NAMES = 20_000
_CONNECTOR = regex.compile(r"(?<=\p{Lu}\p{Ll}+)( \p{Ll}+)(?= \p{Lu})")


class NameSpotter:
    """A name is a run of capitalised words and numbers, or a word that the graphs have as a name.

    A run goes on over the commonest link in the graphs' names, such as "of", and over marks with no
    space around them. A sentence's first word is no name if the texts often have it in lower case.
    """

    def __init__(self, common_words: Sequence[str], names: Sequence[str]) -> None:
        self._str_ops = str_ops = StringOps()
        spelt = spell_entities(str_ops, str_ops.strings(["", *names[:_SAMPLED_NAMES]]))
        links = Counter(link for name in spelt for link in _CONNECTOR.findall(name))
        self._link = "|".join([r"[-–/&'’]", *(link for link, _ in links.most_common(1))])
        self._is_known = str_ops.table({f" {name.lower()}": 1 for name in spelt})
        self._is_common = str_ops.table(dict.fromkeys(common_words, 1))

    def tags(self, text: Tokens) -> Array:
        """The tags of `preprocessing.gazetteer`, (texts, length)."""
        str_ops, flat = self._str_ops, Tokens(text.words, text.index.ravel())

        def word_is(pattern: str) -> Array:
            return fits(str_ops, flat, pattern)

        lower, starts = str_ops.lower(flat.words), sentence_starts(str_ops, flat)
        named = word_is(f"{CAPITALISED}| ?[0-9].*")
        named &= ~(starts & (self._is_common(lower) > 0)[flat.index])
        # As in "J. Smith" and "May 4, 1999".
        links = word_is(self._link) & ~following(np, word_is(" .*") & ~previous(np, word_is(" .*")))
        links |= word_is(r"\.") & ~following(np, starts | word_is(""))
        links |= (
            word_is(",")
            & previous(np, word_is(" [0-9]{1,2}(?:st|nd|rd|th)?"))
            & following(np, word_is(" [0-9]{4}"))
        )
        inside = named | (links & previous(np, named) & following(np, named))
        tags = np.where(inside, np.where(previous(np, inside) & ~starts, FURTHER, FIRST), OUTSIDE)
        known = ~inside & (self._is_known(lower) > 0)[flat.index]
        return np.where(known, FIRST, tags).reshape(text.index.shape)
