"""Greedy, sampled and beam decoding."""

from cyclekeras.decoding.search import IMPOSSIBLE, Hypotheses, search

__all__ = ["IMPOSSIBLE", "Hypotheses", "search"]
