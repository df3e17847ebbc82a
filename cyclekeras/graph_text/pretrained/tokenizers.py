"""Cuts the library's words into a pretrained encoder's subword tokens, in NumPy or in a graph."""

from collections.abc import Callable, Mapping
from typing import Any

from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.pretrained.byte_pairs import BytePairTokenizer
from cyclekeras.graph_text.pretrained.subword_tokenizer import SubwordTokenizer
from cyclekeras.graph_text.pretrained.unigram import UnigramWordTokenizer
from cyclekeras.graph_text.pretrained.word_piece import WordPieceTokenizer

_KINDS: dict[str, Callable[..., SubwordTokenizer]] = {
    "bpe": BytePairTokenizer,
    "unigram": UnigramWordTokenizer,
    "wordpiece": WordPieceTokenizer,
}


def subword_tokenizer(description: Mapping[str, Any], str_ops: StringOps) -> SubwordTokenizer:
    """The tokenizer that `load_encoder` describes."""
    return _KINDS[description["kind"]](description, str_ops)
