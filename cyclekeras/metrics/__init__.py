"""Scores of texts, graphs and samples."""

from cyclekeras.cycle_cvae.digit_tiles.scores import score_digit_tiles
from cyclekeras.cygen.scores.frechet import fid, frechet_distance
from cyclekeras.cygen.scores.latent_accuracy import latent_accuracy
from cyclekeras.cygen.scores.two_sample import mode_shares, nearest_neighbour_accuracy
from cyclekeras.graph_text.scores.evaluation import (
    entity_coverage,
    graph_text_scores,
    linked_entity_coverage,
    triple_f1,
    triple_macro_f1,
    variation_edit_distance,
)
from cyclekeras.graph_text.scores.name_agreement import name_agreement
from cyclekeras.graph_text.scores.text_overlap import (
    bleu,
    chrf_plus_plus,
    cider,
    meteor,
    rouge_l,
)

challenge_bleu = bleu

__all__ = [
    "bleu",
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
    "name_agreement",
    "nearest_neighbour_accuracy",
    "rouge_l",
    "score_digit_tiles",
    "triple_f1",
    "triple_macro_f1",
    "variation_edit_distance",
]
