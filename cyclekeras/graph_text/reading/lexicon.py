"""The words that training adds to the reader's texts, and how the reader sees each word."""

from collections.abc import Sequence

import numpy as np
import regex

from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import pad_rows
from cyclekeras.graph_text.preprocessing.tokens import Tokens, tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_WORD, Vocabulary

_COMMON_WORDS, _SPARE_WORDS = 24, 8000
_WHOLE_WORD = regex.compile(r"[ Ġ]?(\p{Ll}{4,})")


class Lexicon:
    """Word ids that go on past the vocabulary's: first for `phrases`, then for spare words.

    The spare words stand for all that the corpus lacks. They are those of the pretrained tokenizer,
    or else random letters.

    Attributes:
        subwords: (ids, subwords), the reader's subword tokens of each word.
        common: The ids of the commonest words, which say little.
        spare: The ids of the spare words.
    """

    def __init__(
        self, preprocessor: Preprocessor, vocabulary: Vocabulary, phrases: Sequence[str]
    ) -> None:
        self._str_ops = preprocessor.str_ops
        known = {word: number for number, word in enumerate(vocabulary.words, FIRST_WORD)}
        added = [word for word in dict.fromkeys(self._split(phrases).flat) if word not in known]
        self._ids = known | {word: i for i, word in enumerate(added, vocabulary.size)} | {"": 0}
        words = [*[""] * FIRST_WORD, *vocabulary.words, *added]
        spare = _spare_words(vocabulary)
        self.common = range(
            FIRST_WORD, FIRST_WORD + min(_COMMON_WORDS, 2 + vocabulary.spoken // 50)
        )
        self.spare = range(len(words), len(words) + len(spare))
        everything = Tokens(self._str_ops.strings([*words, *spare]), np.arange(self.spare.stop))
        assert preprocessor.reader_tokenizer
        self.subwords = preprocessor.reader_tokenizer.words(everything).astype("int32")

    def ids(self, phrases: Sequence[str]) -> np.ndarray:
        """A row of word ids for each of some of the `phrases`, padded with 0."""
        rows = [[self._ids[word] for word in words if word] for words in self._split(phrases)]
        return pad_rows(rows, 0, "int32")

    def _split(self, phrases: Sequence[str]) -> np.ndarray:
        tokens = tokenize(self._str_ops, self._str_ops.strings(phrases))
        return self._str_ops.rewrite(tokens.words, [("^ ([.,])", r"\1")])[tokens.index]


def _spare_words(vocabulary: Vocabulary) -> list[str]:
    tokenizer = vocabulary.reader_tokenizer or {}
    tokens = tokenizer.get("tokens") or tokenizer.get("spellings") or ()
    words = [f" {match[1]}" for match in map(_WHOLE_WORD.fullmatch, tokens) if match]
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (_SPARE_WORDS, 7))
    return words[:_SPARE_WORDS] or ["".join(map(chr, row)) for row in letters]
