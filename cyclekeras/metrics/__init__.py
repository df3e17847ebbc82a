"""Scores and pictures."""

from cyclekeras.metrics.digit_tiles import score_digit_tiles
from cyclekeras.metrics.frechet import fid, frechet_distance
from cyclekeras.metrics.graph_text import (
    entity_coverage,
    graph_text_scores,
    linked_entity_coverage,
    triple_f1,
    triple_macro_f1,
    variation_edit_distance,
)
from cyclekeras.metrics.latent_accuracy import latent_accuracy
from cyclekeras.metrics.text_overlap import challenge_bleu, chrf_plus_plus, cider, meteor, rouge_l
from cyclekeras.metrics.two_sample import mode_shares, nearest_neighbour_accuracy

__all__ = [
    "challenge_bleu",
    "chrf_plus_plus",
    "cider",
    "entity_coverage",
    "fid",
    "frechet_distance",
    "graph_text_scores",
    "latent_accuracy",
    "linked_entity_coverage",
    "meteor",
    "mode_shares",
    "nearest_neighbour_accuracy",
    "rouge_l",
    "score_digit_tiles",
    "triple_f1",
    "triple_macro_f1",
    "variation_edit_distance",
]
