"""The SentencePiece tokenizers of T5 and XLM-R, word by word."""

from collections.abc import Mapping
from typing import Any

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.pretrained.subword_tokenizer import MAX_LETTERS, SubwordTokenizer
from cyclekeras.graph_text.t5.tokenizer import (
    FIRST_SUBWORD,
    UNKNOWN,
    SubwordVocabulary,
    UnigramTokenizer,
)


class UnigramWordTokenizer(SubwordTokenizer):
    """Reads `unknown_id`, `split_ids`, and the fields of a `SubwordVocabulary`."""

    def __init__(self, description: Mapping[str, Any], str_ops: StringOps) -> None:
        super().__init__(description, str_ops)
        fields = (description[name] for name in ("spellings", "scores", "character_map"))
        self._unigram = UnigramTokenizer(SubwordVocabulary(*fields), str_ops)
        self._split_ids = str_ops.cast([0, *description["split_ids"]], "int32")

    def _look_up(self, words: Strings) -> Array:
        ops, ids = self.str_ops.ops, self._unigram.subwords.look_up(words)
        return ops.where(ops.any(ids[:, None] == self._split_ids, axis=1), 0, ids)

    def _segment(self, chunks: Strings) -> Array:
        # Normalisation can make one letter into eighteen, so they are counted again after it.
        ids = self._unigram.encode(chunks[:, None], 2 * MAX_LETTERS)
        return self.str_ops.ops.where(ids == UNKNOWN, self.description["unknown_id"], ids)


def split_ids(vocabulary: SubwordVocabulary) -> list[int]:
    """The few tokens that are no likelier than their parts, so that a look-up would be wrong."""
    scores = dict(zip(vocabulary.spellings, vocabulary.scores, strict=True))

    def splits(word: str, floor: float) -> bool:
        for cut in range(1, len(word)):
            if (head := scores.get(word[:cut], floor)) > floor:
                rest, left = word[cut:], floor - head
                if scores.get(rest, left) > left or splits(rest, left):
                    return True
        return False

    # The margin leaves ties to the search, and its rounding.
    tokens = enumerate(vocabulary.spellings, FIRST_SUBWORD)
    return [number for number, token in tokens if splits(token, scores[token] - 1e-4)]
