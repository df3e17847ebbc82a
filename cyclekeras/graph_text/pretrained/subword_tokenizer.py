"""What the subword tokenizers share: most words are one token, and only the rest are searched."""

import abc
from collections.abc import Mapping
from typing import Any

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim
from cyclekeras.graph_text.pretrained.lattice import CUT

MAX_LETTERS = 64
"""The rest of a longer word is not read, which bounds time and memory."""


class SubwordTokenizer(abc.ABC):
    """Tokenises each word alone. Ids are the checkpoint's, whose id 0 no text spells."""

    def __init__(self, description: Mapping[str, Any], str_ops: StringOps) -> None:
        self.description, self.str_ops = description, str_ops

    def encode(self, words: Strings) -> Array:
        """For a vector of words, int32 ids (words, n >= 1), padded with 0."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        # With padding in front, no array below is empty.
        words = str_ops.concatenate([str_ops.strings([""]), words])
        whole = self._look_up(words)
        rest, index = str_ops.unique(str_ops.where(whole > 0, "", words))
        rest = str_ops.rewrite(rest, [(f"(?s)^(.{{{MAX_LETTERS}}}).+", r"\1")])
        chunks, places = str_ops.unique(str_ops.split(self._pre_tokenize(rest), CUT))
        ids = ops.take(self._segment(chunks), places, axis=0)
        ids = ops.reshape(ids, (ops.shape(places)[0], -1))
        ids = ops.take(trim(ops, compact(ops, ids, ids > 0)), index, axis=0)
        ids = ops.concatenate([ids[:, :1] + whole[:, None], ids[:, 1:]], axis=1)
        return str_ops.cast(ids[1:], "int32")

    @abc.abstractmethod
    def _look_up(self, words: Strings) -> Array:
        """The id of each word that is sure to be one token, and otherwise 0."""

    def _pre_tokenize(self, words: Strings) -> Strings:
        """Put `CUT` between the chunks of a word that no token may span."""
        return words

    @abc.abstractmethod
    def _segment(self, chunks: Strings) -> Array:
        """A row of ids for each chunk. Zeros may stand anywhere in it."""
