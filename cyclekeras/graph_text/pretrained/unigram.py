"""The SentencePiece tokenizers of T5 and XLM-R, word by word."""

from collections.abc import Mapping
from typing import Any

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps, Strings
from cyclekeras.graph_text.pretrained.subword_tokenizer import MAX_LETTERS, SubwordTokenizer
from cyclekeras.graph_text.t5.tokenizer import UNKNOWN, SubwordVocabulary, UnigramTokenizer


class UnigramWordTokenizer(SubwordTokenizer):
    """Reads `unknown_id`, and the `spellings`, `scores` and `character_map` of a vocabulary."""

    def __init__(self, description: Mapping[str, Any], str_ops: StringOps) -> None:
        super().__init__(description, str_ops)
        fields = (description[name] for name in ("spellings", "scores", "character_map"))
        self._unigram = UnigramTokenizer(SubwordVocabulary(*fields), str_ops)

    def _look_up(self, words: Strings) -> Array:
        # SentencePiece prunes a token that is less likely than its parts.
        return self._unigram.subwords.look_up(words)

    def _segment(self, chunks: Strings) -> Array:
        # Normalisation can make one letter into eighteen, so they are counted again after it.
        ids = self._unigram.encode(chunks[:, None], 2 * MAX_LETTERS)
        return self.str_ops.ops.where(ids == UNKNOWN, self.description["unknown_id"], ids)
