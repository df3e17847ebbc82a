"""Finds where sentences start, from the shapes of words and marks."""

import functools

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps
from cyclekeras.graph_text.preprocessing.tokens import Tokens, fits
from cyclekeras.graph_text.preprocessing.vectors import following, latest, previous

OPENER = " (?:Its?|He|His|She|Her|They|Their|We|Our|You|There|Here|The|This|That|These|If|In|Not)"
"""English words that are capitalised because they start a sentence."""

_STOP = " ?[.!?…؟۔।॥։።]"
_UNSPACED_STOP = " ?[。！？｡။។]"
_CLOSES = r"[\"'\p{Pe}\p{Pf}\p{Pi}.!?。！？]"
_MAY_OPEN = r" [^\p{Ll},;:.!?].*"
# An initial, "St", a word without vowels, or a title.
_ABBREVIATION = (
    r" ?(?:\p{Lu}\p{Ll}?|\p{Ll}|[A-Zb-df-hj-np-tv-xz][b-df-hj-np-tv-xz]+|Prof|Rev|Gen|Col|Capt)"
)
_BEFORE_A_NUMBER = r" ?\p{L}{1,4}"


def sentence_starts(str_ops: StringOps, text: Tokens) -> Array:
    """For a vector of words, in which "" ends a text. In doubt, a sentence goes on."""
    ops, word_is = str_ops.ops, functools.partial(fits, str_ops, text)
    shortened = previous(ops, word_is(_ABBREVIATION))
    shortened |= previous(ops, word_is(_BEFORE_A_NUMBER)) & following(ops, word_is(" [0-9].*"))
    shortened &= ~following(ops, word_is(OPENER))
    stop = word_is(_STOP) & ~(shortened & word_is(r"\."))
    unspaced_stop, closes, end = word_is(_UNSPACED_STOP), word_is(_CLOSES), word_is("")
    # Closing quotes and brackets stay with the sentence that they follow.
    last = previous(ops, latest(str_ops, stop | unspaced_stop | ~closes), 0)
    starts = str_ops.take(stop, last) & word_is(_MAY_OPEN)
    return starts | (str_ops.take(unspaced_stop, last) & ~closes & ~end) | previous(ops, end, True)
