"""What the page says about each picture and each score."""

from collections.abc import Sequence

PICTURES = {
    "samples.png": ("Samples", "Drawn by the finished model."),
    "columns.png": (
        "Columns",
        "The share of each category, or of the numbers from each value up to the next. Up to 24 "
        "columns are shown, each with its 12 largest groups.",
    ),
    "pairs.png": (
        "Pairs of columns",
        "How far each pair is from being independent, as a total variation distance.",
    ),
    "latent.png": (
        "Latent space",
        "The code z of each row, coloured by class where there are classes. More than two "
        "dimensions are shown on their first two principal axes, and one against the row number.",
    ),
    "density.png": (
        "Density",
        "Where the samples fall, beside the model's density.",
    ),
    "losses.png": ("Training", "Each loss term, as a mean over the steps since the point before."),
}

_MEANINGS = {
    "bleu": "Corpus BLEU as Ribeiro et al. (2021) score WebNLG: lower case, at most three "
    "references, the best text.",
    "triple_f1": "Micro F1 of whole triples extracted from real texts, in percent.",
    "chrf_plus_plus": "sacreBLEU's corpus chrF++, in lower case.",
    "meteor_nltk": "NLTK's METEOR with exact and stem matches; not on the scale of METEOR 1.5.",
    "rouge_l": "COCO's ROUGE-L, in lower case.",
    "cider_d": "COCO's CIDEr-D, from 0 to 10.",
    "triple_macro_f1": "The mean over the true relations of the F1 of whole triples, in percent.",
    "linked_entity_coverage": "Texts that mention every entity, also in other words, in percent.",
    "variation_edit_distance": "Tokens to change between two variations of a text, on average.",
    "round_trip_f1": "Micro F1 of the triples extracted from the model's own texts, in percent. It "
    "shows that the two directions agree, not that the texts are right.",
    "name_agreement": "How often real texts, read with their names hidden, give a name a role that "
    "it has in the graphs: an F1 in percent. Compare it between runs on the same data.",
    "entity_coverage": "Texts that name every entity of their graph, in percent.",
    "variations_in_10_draws": "Distinct best texts for a graph over ten draws of z, on average.",
    "digit_accuracy": "Real pictures read right, after the best one-to-one relabelling.",
    "drawn_digit_accuracy": "Samples whose nine tiles show their digit with no wrong pixel.",
    "clean_borders": "Samples with one whole border and no other pixel outside the digits.",
    "positions": "Border positions among the clean samples, of nine.",
    "fewest_positions_of_a_digit": "The same count, for the digit that has the fewest.",
    "cycle_base": "The same scores for a plain cycle without z, trained briefly for comparison.",
    "training_terms": "The loss terms on the training files.",
    "label_shares": "Each label's share in the file of y, and among the labels predicted for x.",
    "active_dimensions": "Dimensions of z that depend on x.",
    "steps": "Batches trained on.",
    "stopped_early": "Whether the held-out score ended the training. The model then has the "
    "weights from before that score worsened.",
    "rows": "Held-out rows behind the scores below.",
    "log_density": "The mean log-probability of a held-out row.",
    "shape_error": "The total variation distance of single columns from the held-out rows, in "
    "percent, with numbers in about ten groups. Training rows show what chance alone gives.",
    "pair_error": "The same for pairs of columns.",
    "closer_to_train": "The share of samples nearer to a training row than to a held-out one, "
    "with as many of each. 0.5 is perfect; above that, the model leans on its training rows.",
    "distance_to_train": "In how many columns' groups a row differs from the nearest training "
    "row. Samples should lie no nearer than held-out rows do.",
    "same_as_train": "The share of rows for which that distance is 0.",
    "column_errors": "The shape error of the samples in each column.",
    "types": "How each column is modelled.",
    "nearest_neighbour_accuracy": "How often a point's nearest neighbour is of its own kind, "
    "sample or held-out row, leaving one out. 0.5 is perfect.",
    "mode_shares": "Samples that lie nearest to a held-out row of each class.",
    "chain_check": "Nearest-neighbour scores of chains from noise, the data's box and held-out "
    "rows, and the correlation of start and end.",
    "mapping": "Whether equally good starts agree about y.",
    "chains": "The shares of sampler steps accepted and not finite, and how far the chains moved.",
}


def meaning(path: Sequence[str]) -> str:
    """How the score at this path in the metrics is computed, or nothing for an unknown one."""
    name, _, group = path[0].rpartition("_")
    if group in ("seen", "unseen") and name in _MEANINGS:
        return f"As {name}, on the {group} categories."
    return _MEANINGS.get(path[0], "")
