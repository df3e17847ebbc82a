"""SentencePiece's subword tokens, as T5 uses them."""

from cyclekeras.graph_text.t5.tokenizer import SubwordVocabulary, UnigramTokenizer

__all__ = ["SubwordVocabulary", "UnigramTokenizer"]
