"""The words of whole documents, with their places in the text as it was given."""

from typing import NamedTuple

from cyclekeras.graph_text.preprocessing.sentences import sentence_starts
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.preprocessing.tokens import Tokens, split_words, without_space
from cyclekeras.graph_text.preprocessing.vectors import latest, previous, running_sum

_AFTER_A_BLANK_LINE = "(?s)(?:[^\n]*\n[^\n]*\n|[^\u2029]*\u2029).*"
# Words are padded to the longest when they are compared, and one may be a whole file in Base64.
_LONGEST_WORD = 300


class Words(NamedTuple):
    """The words of some texts end to end. Each text closes with the word "".

    Attributes:
        text: The number of each word's text.
        start, end: Its characters in that text.
        sentences: Whether it starts a sentence.
    """

    tokens: Tokens
    text: Array
    start: Array
    end: Array
    sentences: Array


def words_of(str_ops: StringOps, texts: Strings) -> Words:
    """Words are composed and spaced only once they are cut, so that their places are the user's."""
    ops = str_ops.ops
    pieces, text = split_words(str_ops, texts)
    pieces, index = str_ops.unique(pieces)
    bare = without_space(str_ops, pieces)
    words = str_ops.compose(str_ops.truncate(bare, _LONGEST_WORD))
    words = str_ops.where((bare == pieces) | (bare == ""), words, " " + words)
    spaced = str_ops.rewrite(words, [("^([^ ])", r" \1")])
    opens = text != previous(ops, text, -1)
    tokens = Tokens(
        *str_ops.unique(str_ops.where(opens, *(str_ops.take(x, index) for x in (spaced, words))))
    )

    length = str_ops.take(str_ops.lengths(pieces), index)
    end = running_sum(str_ops, length)
    end = end - str_ops.take(end - length, latest(str_ops, opens))
    start = end - str_ops.take(str_ops.lengths(bare), index)
    paragraphs = str_ops.take(str_ops.matches(pieces, _AFTER_A_BLANK_LINE) & (bare != ""), index)
    return Words(tokens, text, start, end, sentence_starts(str_ops, tokens) | paragraphs)
