"""Does a model's chain find the data, keep to it, and move?"""

import dataclasses
import math
from typing import Any

import numpy as np

from cyclekeras.cygen.base import LatentModel
from cyclekeras.cygen.scores.two_sample import (
    nearest_labels,
    nearest_neighbour_accuracy,
    neighbour_groups,
)
from cyclekeras.io.arrays import Array
from cyclekeras.samplers import Sampler

FEWEST_CHAINS = 20
_LARGEST_LOSS = 0.03
_WORST_SCORE = 0.75
_LARGEST_CORRELATION = 0.1
# The chains from each start, their most steps, and their steps for one of training.
_THOROUGH, _BRIEF = (1000, 1000, 1 / 8), (100, 200, 1 / 100)


def check_after_training(model: LatentModel, held_out: Array, seed: int) -> dict[str, Any]:
    """A check whose cost is in proportion to the run's. It is longer where samples rely on it."""
    chains, most_steps, share = _THOROUGH if model.sampler.start == "noise" else _BRIEF
    rows = held_out.take(np.random.default_rng(0).permutation(len(held_out))[:chains])
    return check_chain(model, rows, min(most_steps, math.ceil(share * model.steps_taken)), seed)


def check_chain(
    model: LatentModel, held_out: Array, steps: int, seed: int = 0, sampler: Sampler | None = None
) -> dict[str, Any]:
    """Runs a chain for each held-out row from each of three starts, and scores where they end.

    The starts are a standard normal z, an x that is uniform over the rows' box, and the rows. The
    chain `holds` if from each it scores about as well as the fitted mixture does without a chain,
    and within a mode its end is uncorrelated with its start. With too few rows that is None.

    Args:
        sampler: Gives the kernel. By default the model's, or Gibbs steps if it takes none.
    """
    count, rows = len(held_out), held_out.values
    if count < FEWEST_CHAINS:
        return {"holds": None, "chains": count}
    sampler = sampler or (model.sampler if model.sampler.steps else Sampler("gibbs"))
    labels = held_out.labels if model.classes else None

    def decoded(start: str) -> np.ndarray:
        each = 1 if model.classes else count
        return model.sample_chains(each, seed, labels, Sampler(start=start)).x

    box = np.random.default_rng(seed).uniform(rows.min(axis=0), rows.max(axis=0), rows.shape)
    first = np.concatenate([decoded("noise"), box, rows])
    given = None if labels is None else np.tile(labels, 3)
    last = model.continue_chains(first, given, seed, dataclasses.replace(sampler, steps=steps)).x
    starts, ends = (np.split(in_deviations(model, x), 3) for x in (first, last))
    rows = starts[-1]
    # Each half is scored against the other: beside its own start, a slow chain would look good.
    halves = np.split(np.random.default_rng(seed).permutation(count)[: count // 2 * 2], 2)
    crossed = (nearest_neighbour_accuracy(ends[2][a], rows[b]) for a, b in (halves, halves[::-1]))
    scores = {
        "from_noise": nearest_neighbour_accuracy(ends[0], rows),
        "from_box": nearest_neighbour_accuracy(ends[1], rows),
        "from_data": sum(crossed) / 2,
    }
    unchained = nearest_neighbour_accuracy(in_deviations(model, decoded("mixture")), rows)
    modes = neighbour_groups(rows) if held_out.labels is None else held_out.labels
    pairs = zip(starts, ends, strict=True)
    correlation = max(correlation_within_modes(*pair, rows, modes) for pair in pairs)
    chance = 1 / np.sqrt(count)
    bar = min(max(unchained, 0.5) + _LARGEST_LOSS + chance, _WORST_SCORE)
    holds = max(scores.values()) <= bar and correlation <= _LARGEST_CORRELATION + 2 * chance
    return {
        "holds": bool(holds),
        "chains": count,
        "sampler": sampler.method,
        "steps": steps,
        "no_chain": unchained,
        **scores,
        "correlation": correlation,
    }


def correlation_within_modes(
    start: np.ndarray, end: np.ndarray, reference: np.ndarray, modes: np.ndarray
) -> float:
    """The correlation of start and end over all columns, among chains that share both their modes.

    A point's mode is that of its nearest row of `reference`.
    """
    first, last = (nearest_labels(x, reference, modes) for x in (start, end))
    groups = np.unique(first * (last.max() + 1) + last, return_inverse=True)[1]

    def centred(x: np.ndarray) -> np.ndarray:
        x = np.reshape(x, (len(x), -1)).astype(float)
        sums = np.zeros((groups.max() + 1, x.shape[1]))
        np.add.at(sums, groups, x)
        return x - (sums / np.bincount(groups)[:, None])[groups]

    start, end = centred(start), centred(end)
    return float(np.sum(start * end) / (np.linalg.norm(start) * np.linalg.norm(end) + 1e-12))


def in_deviations(model: LatentModel, x: np.ndarray) -> np.ndarray:
    """In the data's units, the column with the largest would decide every distance alone."""
    return model.scaling.standardize(x) if model.scaling else np.asarray(x)
