"""The subword tokens in which a `RelationMatcher` sees words and names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim
from cyclekeras.graph_text.preprocessing.tokens import Tokens
from cyclekeras.graph_text.pretrained.tokenizers import subword_tokenizer

PREFIXES = "prefixes"
"""The `kind` of tokenizer of the LSTM reader."""

_WORD_SUBWORDS, _NAME_SUBWORDS = 4, 16
_PREFIX_LETTERS = np.array([3, 4, 6, 16])
# Small enough that a sum of 16 products with a letter stays within int32.
_MULTIPLIERS = np.array([(7919 * place**2 + 104_729) % 8191 for place in range(1, 17)], "int32")


class PrefixHasher:
    """Gives each word the hashes of a few of its prefixes, so `launch` resembles `launched`.

    It stands where a pretrained reader has its subword tokenizer, and stores no word.
    """

    def __init__(self, size: int, str_ops: StringOps) -> None:
        self.size, self.str_ops = size, str_ops

    def encode(self, words: Strings) -> Array:
        """(words, prefixes), from 1 to below `size`, and 0 where a word has no further prefix."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        longest = len(_MULTIPLIERS)
        words = str_ops.rewrite(str_ops.lower(words), [(f"^ ?(.{{0,{longest}}}).*$", r"\1")])
        letters = ops.pad(str_ops.code_points(words), [[0, 0], [0, longest]])[:, :longest]
        sums = ops.cumsum(letters % 8191 * _MULTIPLIERS, axis=1)
        hashes = ops.take(sums, _PREFIX_LETTERS - 1, axis=1) % (self.size - 1) + 1
        adds_letters = ops.take(letters, np.array([0, *_PREFIX_LETTERS[:-1]]), axis=1) > 0
        return str_ops.cast(ops.where(adds_letters, hashes, 0), "int32")


class ReaderTokenizer:
    """A word or a name is the sum of its tokens, for which the first few are enough."""

    def __init__(self, description: Mapping[str, Any], str_ops: StringOps) -> None:
        self._ops = str_ops.ops
        self._tokenizer = (
            PrefixHasher(description["size"], str_ops)
            if description["kind"] == PREFIXES
            else subword_tokenizer(description, str_ops)
        )

    def words(self, text: Tokens) -> Array:
        """The tokens of each word, on a further axis."""
        ids = self._tokenizer.encode(text.words)[:, :_WORD_SUBWORDS]
        return self._ops.take(ids, text.index, axis=0)

    def names(self, names: Tokens) -> Array:
        """A row of tokens for each row of words."""
        ops, ids = self._ops, self.words(names)
        ids = ops.reshape(ids, (ops.shape(ids)[0], -1))
        return trim(ops, compact(ops, ids, ids > 0))[:, :_NAME_SUBWORDS]
