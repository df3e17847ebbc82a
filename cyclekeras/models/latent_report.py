"""Scores of latent codes."""

from cyclekeras.cygen.scores.evaluation import score_codes

__all__ = ["score_codes"]
