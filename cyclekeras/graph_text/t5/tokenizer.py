"""T5's subword tokens: SentencePiece's unigram model (Kudo 2018), in `StringOps`.

The `sentencepiece` package gives the same tokens, but cannot run in an export without TF-Text.
"""

import base64
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings, compact, trim
from cyclekeras.graph_text.preprocessing.tokens import tokenize
from cyclekeras.graph_text.pretrained.lattice import CUT, Matcher, follow, split_letters

UNKNOWN = 2
FIRST_SUBWORD = 3
"""Ids below this are padding, the end of a text and the unknown token."""

_UNKNOWN_PENALTY = 10.0


@dataclasses.dataclass(frozen=True)
class SubwordVocabulary:
    """A unigram model.

    Attributes:
        spellings: By id, from `FIRST_SUBWORD` on. A token that starts a word begins with a space,
            and one that no text can spell is "".
        scores: The log-probability of each.
        character_map: SentencePiece's compiled normalisation rules, in base64.
        split_at_punctuation: Tokenise each of the readers' words alone, unlike SentencePiece.
    """

    spellings: Sequence[str]
    scores: Sequence[float]
    character_map: str = dataclasses.field(default="", repr=False)
    split_at_punctuation: bool = False


class UnigramTokenizer:
    """Finds the likeliest subword tokens of texts, in NumPy or in a graph."""

    def __init__(self, vocabulary: SubwordVocabulary, str_ops: StringOps) -> None:
        self.str_ops, self._vocabulary = str_ops, vocabulary
        self.subwords = Matcher(str_ops, vocabulary.spellings, FIRST_SUBWORD)
        scores = [-np.inf] * UNKNOWN + [min(vocabulary.scores) - _UNKNOWN_PENALTY]
        self._scores = str_ops.cast([*scores, *vocabulary.scores], "float32")
        if vocabulary.character_map:
            sources, replacements = _normalisation_rules(vocabulary.character_map)
            self._rules = Matcher(str_ops, sources, 1)
            self._replacements = str_ops.strings(["", *replacements])

    def tokenize(self, texts: Strings) -> Array:
        """A row of token ids for each text of a vector."""
        return self.encode(self.pre_tokenize(self.str_ops.take(*tokenize(self.str_ops, texts))))

    def pre_tokenize(self, words: Strings) -> Strings:
        """Rows of the readers' words, joined where no space parts them."""
        str_ops = self.str_ops
        if self._vocabulary.split_at_punctuation:
            return words
        return str_ops.split(str_ops.rewrite(str_ops.join(words), [(" ", f"{CUT} ")]), CUT)

    def encode(self, words: Strings, max_letters: int | None = None) -> Array:
        """A row of token ids for each row of words. No token spans two words."""
        str_ops, ops = self.str_ops, self.str_ops.ops
        words, index = str_ops.unique(words)
        letters = split_letters(str_ops, self._normalise(words))
        if max_letters:
            letters = str_ops.concatenate([letters[:, :max_letters], letters[:, -1:]], axis=1)
        found = self.subwords.lattice(letters)
        rows, width, longest = ops.shape(index)[0], ops.shape(found)[1], found.shape[2]
        found = ops.maximum(found, UNKNOWN * str_ops.cast(np.arange(longest) == 0, "int32"))
        # String work is done once a word. The words' letters are then laid end to end.
        cells = ops.reshape(index[..., None] * width + ops.arange(width) + 1, (rows, -1))
        real = ops.reshape(ops.take(letters != "", index, axis=0), (rows, -1))
        found = ops.pad(ops.reshape(found, (-1, longest)), [[1, 0], [0, 0]])
        ids = self._viterbi(ops.take(found, trim(ops, compact(ops, cells, real)), axis=0))
        if not self._vocabulary.split_at_punctuation:
            before = ops.pad(ids[:, :-1], [[0, 0], [1, 0]])
            ids = compact(ops, ids, (ids != UNKNOWN) | (before != UNKNOWN))
        return trim(ops, ids)

    def _normalise(self, words: Strings) -> Strings:
        """From left to right, apply the rule that matches the most letters."""
        str_ops = self.str_ops
        if not self._vocabulary.character_map:
            return words
        letters = split_letters(str_ops, words)
        rule, starts = self._rules.greedy(letters)
        replaced = str_ops.where(rule > 0, str_ops.take(self._replacements, rule), letters)
        words = str_ops.join(str_ops.where(starts, replaced, ""))
        return str_ops.rewrite(words, [(" +", " "), (" $", "")])

    def _viterbi(self, lattice: Array) -> Array:
        """The best path through the tokens (rows, start, length - 1) that the rows spell.

        It adds in float32, in SentencePiece's order, since rounding decides among tied paths.
        """
        str_ops, ops = self.str_ops, self.str_ops.ops
        rows, size, longest = ops.shape(lattice)[0], ops.shape(lattice)[1], lattice.shape[2]
        ends, lengths = ops.arange(size + 1), longest - ops.arange(longest)
        starts = ops.maximum(ends[:, None] - lengths, 0)
        ids = ops.take(ops.reshape(lattice, (rows, -1)), starts * longest + lengths - 1, axis=1)
        ids = ops.where(ends[:, None] >= lengths, ids, 0)
        scores = ops.take(self._scores, ids)

        def candidates(best: Array, end: Array) -> Array:
            so_far = ops.take(best, ops.take(starts, end, axis=0), axis=1)
            return so_far + ops.take(scores, end, axis=1)

        def extend(state: tuple[Array, Array]) -> tuple[Array, Array]:
            best, end = state
            return ops.where(ends == end, ops.max(candidates(*state), -1)[:, None], best), end + 1

        start = ops.zeros_like(scores[..., 0]), str_ops.cast(1, "int32")
        best, _ = str_ops.loop(lambda state: state[1] <= size, extend, start)
        choice = ops.argmax(candidates(best, ends), axis=-1)
        last = ops.sum(str_ops.cast(lattice[..., 0] > 0, "int32"), axis=1, keepdims=True)
        path = follow(str_ops, ops.where(ends > 0, choice - longest, 0), last)
        chosen = ops.take_along_axis(ids, choice[..., None], axis=-1)[..., 0]
        return compact(ops, chosen, path & (ends > 0))


@functools.cache
def _normalisation_rules(character_map: str) -> tuple[Sequence[str], Sequence[str]]:
    """What is replaced, and by what."""
    from sentencepiece import SentencePieceNormalizer
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec  # type: ignore[attr-defined]

    compiled = base64.b64decode(character_map)
    spec = NormalizerSpec(precompiled_charsmap=compiled)
    rules = SentencePieceNormalizer(normalizer_spec=spec).decompile()
    sources, replacements = zip(*rules, strict=True)
    return sources, replacements
