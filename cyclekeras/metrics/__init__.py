"""Scores and pictures."""

from cyclekeras.metrics.digit_tiles import score_digit_tiles
from cyclekeras.metrics.frechet import fid, frechet_distance
from cyclekeras.metrics.graph_text import challenge_bleu, entity_coverage, triple_f1
from cyclekeras.metrics.latent_accuracy import latent_accuracy
from cyclekeras.metrics.two_sample import mode_shares, nearest_neighbour_accuracy

__all__ = [
    "challenge_bleu",
    "entity_coverage",
    "fid",
    "frechet_distance",
    "latent_accuracy",
    "mode_shares",
    "nearest_neighbour_accuracy",
    "score_digit_tiles",
    "triple_f1",
]
