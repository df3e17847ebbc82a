"""The generated corpus."""

from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus

__all__ = ["toy_corpus"]
