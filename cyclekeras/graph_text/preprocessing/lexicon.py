"""The words that training adds to the reader's texts, and how the reader sees each word."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import regex

from cyclekeras.graph_text.preprocessing.reader_tokenizer import ReaderTokenizer
from cyclekeras.graph_text.preprocessing.string_ops import StringOps, pad_rows
from cyclekeras.graph_text.preprocessing.tokens import Tokens, tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_SHAPE, FIRST_WORD, Vocabulary

SLOTS = {" S": -1, " R": -2, " O": -3}
"""The ids of the words that stand for the parts of a triple in a template."""

_COMMON_WORDS, _SPARE_WORDS = 24, 8000
_WHOLE_WORD = regex.compile(r"[ Ġ]?(\p{Ll}{4,})")


class Lexicon:
    """The vocabulary's word ids, and after them ids for spare words.

    The spare words stand for all that the corpus lacks. They are those of the pretrained tokenizer,
    or else random letters.

    Attributes:
        subwords: (ids, subwords), the reader's subword tokens of each word.
        common: The ids of the commonest words, which say little.
        spare: The ids of the spare words.
    """

    def __init__(self, vocabulary: Vocabulary, tokenizer: ReaderTokenizer) -> None:
        self._ids = {word: i for i, word in enumerate(vocabulary.words, FIRST_WORD)} | SLOTS
        words = np.array([*[""] * FIRST_WORD, *vocabulary.words, *_spare_words(vocabulary)], object)
        self.subwords = tokenizer.words(Tokens(words, np.arange(len(words)))).astype("int32")
        common = min(_COMMON_WORDS, 2 + vocabulary.spoken // 50)
        self.common = range(FIRST_WORD, FIRST_WORD + common)
        self.spare = range(vocabulary.size, len(words))

    def ids(self, phrases: Sequence[str]) -> np.ndarray:
        """A row of word ids for each phrase, padded with 0."""
        rows = [[self._ids.get(word, FIRST_SHAPE) for word in row] for row in _words(phrases)]
        return pad_rows(rows, 0, "int32")


def with_words_of(phrases: Sequence[str], vocabulary: Vocabulary) -> Vocabulary:
    """The vocabulary with the phrases' words, which the readers then know and no decoder writes."""
    added = (word for row in _words(phrases) for word in row if word not in SLOTS)
    return dataclasses.replace(vocabulary, words=[*dict.fromkeys([*vocabulary.words, *added])])


def _words(phrases: Sequence[str]) -> list[list[str]]:
    str_ops = StringOps()
    tokens = tokenize(str_ops, str_ops.strings(["", *phrases]))
    words = str_ops.rewrite(tokens.words, [("^ ([.,])", r"\1")])
    return [[word for word in row if word] for row in words[tokens.index[1:]]]


def _spare_words(vocabulary: Vocabulary) -> list[str]:
    tokenizer = vocabulary.reader_tokenizer or {}
    tokens = tokenizer.get("tokens") or tokenizer.get("spellings") or ()
    words = [f" {match[1]}" for match in map(_WHOLE_WORD.fullmatch, tokens) if match]
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (_SPARE_WORDS, 7))
    return words[:_SPARE_WORDS] or ["".join(map(chr, row)) for row in letters]
