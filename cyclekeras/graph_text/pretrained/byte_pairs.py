"""RoBERTa's tokenizer: byte-pair encoding (Sennrich et al. 2016) of UTF-8, as in GPT-2."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim
from cyclekeras.graph_text.pretrained.lattice import CUT
from cyclekeras.graph_text.pretrained.subword_tokenizer import MAX_LETTERS, SubwordTokenizer

_CHUNK = r"('(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^ \p{L}\p{N}]+)"
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = sorted({*range(0x100)} - {*_PRINTABLE})
BYTES = {chr(b): b for b in _PRINTABLE} | {chr(0x100 + n): b for n, b in enumerate(_OTHERS)}
"""The letters in which a vocabulary writes bytes."""


class BytePairTokenizer(SubwordTokenizer):
    """Reads `tokens`, and `merges`: pairs of tokens with a space between, in order of rank."""

    def __init__(self, description: Mapping[str, Any], str_ops: StringOps) -> None:
        super().__init__(description, str_ops)
        ids = {token: number for number, token in enumerate(description["tokens"])}
        self._byte_ids = str_ops.cast(
            [0, *(ids[c] for c in sorted(BYTES, key=BYTES.__getitem__))], "int32"
        )
        merges = [merge.split(" ") for merge in description["merges"]]
        self._size, self._never = len(description["tokens"]), len(merges)
        # The last pair is above all others, so that a search always ends on one.
        pairs = np.array([*(ids[a] * self._size + ids[b] for a, b in merges), self._size**2])
        self._pairs = str_ops.cast(np.sort(pairs), "int64")
        self._ranks = str_ops.cast(np.argsort(pairs), "int32")
        self._merged = str_ops.cast([*(ids[a + b] for a, b in merges), 0], "int32")
        words = {}
        for token in [*BYTES, *map("".join, merges)]:
            with contextlib.suppress(UnicodeDecodeError):
                words[bytes(map(BYTES.__getitem__, token)).decode()] = ids[token]
        self._words = str_ops.table(words)

    def _look_up(self, words: Strings) -> Array:
        return self._words(words)

    def _pre_tokenize(self, words: Strings) -> Strings:
        return self.str_ops.rewrite(words, [(_CHUNK, rf"\1{CUT}")])

    def _segment(self, chunks: Strings) -> Array:
        str_ops, ops = self.str_ops, self.str_ops.ops
        ids = self._bytes(str_ops.code_points(chunks))[:, : 2 * MAX_LETTERS]
        places = ops.arange(ops.shape(ids)[1])

        def following(ids: Array) -> Array:
            return ops.concatenate([ids[:, 1:], 0 * ids[:, :1]], axis=1)

        def ranked(ids: Array) -> tuple[Array, Array]:
            pairs = str_ops.cast(ids, "int64") * self._size + str_ops.cast(following(ids), "int64")
            found = ops.searchsorted(self._pairs, ops.reshape(pairs, (-1,)))
            found = ops.reshape(found, ops.shape(ids))
            known = ops.take(self._pairs, found) == pairs
            return ids, ops.where(known, ops.take(self._ranks, found), self._never)

        def merge(state: tuple[Array, Array]) -> tuple[Array, Array]:
            ids, ranks = state
            best = ops.min(ranks, axis=1, keepdims=True)
            place = ops.argmin(ranks, axis=1)[:, None]
            merged = ops.where(places == place, ops.take(self._merged, best), following(ids))
            return ranked(ops.where((places < place) | (best == self._never), ids, merged))

        return str_ops.loop(lambda state: ops.any(state[1] < self._never), merge, ranked(ids))[0]

    def _bytes(self, codes: Array) -> Array:
        """The ids of the UTF-8 bytes of rows of code points."""
        str_ops, ops, codes = self.str_ops, self.str_ops.ops, codes[..., None]
        length = ops.sum(
            str_ops.cast(codes >= [1, 0x80, 0x800, 0x10000], "int32"), -1, keepdims=True
        )
        # Six bits a byte. The first byte has the rest, and says how many there are.
        bits, left = codes // [64**3, 64**2, 64, 1], str_ops.cast([4, 3, 2, 1], "int32")
        first = bits + ops.take(str_ops.cast([0, 0, 0xC0, 0xE0, 0xF0], "int32"), length)
        values = ops.where(left == length, first, 0x80 + bits % 64)
        ids = ops.take(self._byte_ids, ops.where(left <= length, values + 1, 0))
        ids = ops.reshape(ids, (ops.shape(codes)[0], -1))
        return trim(ops, compact(ops, ids, ids > 0))
