"""Scores for digit tiles. Without pairs, labels are only known up to a relabelling."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from cyclekeras.cycle_cvae.digit_tiles.data import DIGITS, border_patterns, digit_patterns


def best_relabelling(predicted: np.ndarray, truth: np.ndarray, classes: int) -> np.ndarray:
    """For each predicted label, the true class that the best one-to-one matching gives it."""
    counts = np.zeros((classes, classes), int)
    np.add.at(counts, (predicted, truth), 1)
    return linear_sum_assignment(counts, maximize=True)[1]


def read_tiles(pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The digit and the border position of each picture, or -1 where it is not clean.

    A pixel is on above one half. A border is clean if all its pixels are on and no other pixel
    outside the digits is. A digit is clean if all nine tiles show it with no wrong pixel.
    """
    digits = digit_patterns().reshape(DIGITS, -1)
    inside = digits.max(axis=0)
    on = pictures.reshape(-1, len(inside)) > 0.5

    def match(patterns: np.ndarray, region: np.ndarray) -> np.ndarray:
        same = np.stack([(on[:, region] == row[region]).all(axis=1) for row in patterns], axis=1)
        return np.where(same.any(axis=1), same.argmax(axis=1), -1)

    return match(digits, inside), match(border_patterns().reshape(-1, len(inside)), ~inside)


def score_digit_tiles(
    predicted: np.ndarray, digits: np.ndarray, samples: np.ndarray
) -> dict[str, float]:
    """Scores both directions of a model of digit tiles, after the best relabelling.

    The task is that of section 7 of the supplement to Guo et al. (2021, arXiv:2012.07412). A model
    that solves it has 1 for both accuracies and for `clean_borders`, and 9 for both counts of
    border positions.

    Args:
        predicted: The label that the model gives each real picture.
        digits: The digit that each of those shows.
        samples: The pictures that it draws for labels 0 to 9, of shape (10, count, ...).

    Example:
        The real pictures, under labels in reverse order:

        >>> from cyclekeras.cycle_cvae.digit_tiles.data import labelled_digit_tiles
        >>> pictures, digits, _ = labelled_digit_tiles()
        >>> ck.metrics.score_digit_tiles(9 - digits, digits, pictures.reshape(10, 9, -1)[::-1])
        {'digit_accuracy': 1.0, 'drawn_digit_accuracy': 1.0, 'clean_borders': 1.0, 'positions': 9,
         'fewest_positions_of_a_digit': 9}
    """
    digit_of = best_relabelling(predicted, digits, DIGITS)
    drawn, positions = (found.reshape(DIGITS, -1) for found in read_tiles(samples))
    clean = positions[positions >= 0]
    return {
        "digit_accuracy": float(np.mean(digit_of[predicted] == digits)),
        "drawn_digit_accuracy": float(np.mean(drawn == digit_of[:, None])),
        "clean_borders": clean.size / positions.size,
        "positions": len(set(clean)),
        "fewest_positions_of_a_digit": min(len(set(row) - {-1}) for row in positions),
    }
