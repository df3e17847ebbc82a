"""Diagnostics for any trained encoder and decoder.

A conditional here is any callable from a batch to a distribution with `sample(seed=...)` and
`log_prob`: one of our layers, or a few lines around a user's own networks.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from cyclekeras.errors import InputError

ConditionalFunction = Callable[[Any], Any]


@dataclasses.dataclass(frozen=True)
class CompatibilityReport:
    """How far two conditionals are from sharing a joint. Each `_error` is a standard error.

    On a rectangle x, x', z, z', each conditional states a log odds ratio:
    log p(x|z) + log p(x'|z') - log p(x|z') - log p(x'|z), and likewise for q. A joint has only
    one. No change of variables in x or z alters them, so neither do the data's units.

    Attributes:
        gap: The root mean square difference between the two, in nats.
        relative_gap: The gap over the root of their summed mean squares: 0 if compatible, about
            1 if they are unrelated or one ignores its input, and at most the root of 2.
        support_conflicts: The share of rectangles where a density was zero or not finite. They
            are left out of the gaps, and any at all speak against compatibility.
    """

    gap: float
    gap_error: float
    relative_gap: float
    relative_gap_error: float
    support_conflicts: float
    rectangles: int


@dataclasses.dataclass(frozen=True)
class ActiveDimensions:
    """For each latent dimension, the share of its variance that x explains."""

    shares: np.ndarray
    threshold: float

    @property
    def active(self) -> np.ndarray:
        return np.flatnonzero(self.shares > self.threshold)

    @property
    def count(self) -> int:
        return len(self.active)


def compatibility_report(
    encoder: ConditionalFunction,
    decoder: ConditionalFunction,
    x: npt.ArrayLike,
    draws: int = 4,
    seed: int = 0,
    batch_size: int = 512,
) -> CompatibilityReport:
    """Compare q(z|x) and p(x|z) on `draws` rectangles for each row of x.

    Each rectangle is one Gibbs sweep from a real x: z ~ q(z|x), x' ~ p(x|z), z' ~ q(z|x'). It
    takes no derivatives, so either side may be discrete.
    """
    seeds, ratios = _seeds(seed), []
    for batch in _batches(x, batch_size, draws, least_draws=1):
        q = encoder(batch)
        odds = []
        for _ in range(draws):
            z = q.sample(seed=next(seeds))
            p = decoder(z)
            other_x = p.sample(seed=next(seeds))
            other_q = encoder(other_x)
            other_z = other_q.sample(seed=next(seeds))
            p_odds = _log_odds(p, decoder(other_z), batch, other_x)
            odds.append([p_odds, _log_odds(q, other_q, z, other_z)])
        ratios.append(np.array(odds))
    p_odds, q_odds = np.concatenate(ratios, axis=-1).transpose(1, 0, 2)
    finite = np.isfinite(p_odds) & np.isfinite(q_odds)
    if not finite.any():
        return CompatibilityReport(np.nan, np.nan, np.nan, np.nan, 1.0, finite.size)
    p_odds, q_odds = np.where(finite, p_odds, 0), np.where(finite, q_odds, 0)
    # Rectangles from one row are not independent, so the errors are taken over rows.
    squares = np.sum((p_odds - q_odds) ** 2, axis=0)
    return CompatibilityReport(
        *_root_ratio(squares, finite.sum(axis=0)),
        *_root_ratio(squares, np.sum(p_odds**2 + q_odds**2, axis=0)),
        support_conflicts=float(1 - finite.mean()),
        rectangles=finite.size,
    )


def active_dimensions(
    encoder: ConditionalFunction,
    x: npt.ArrayLike,
    threshold: float = 0.01,
    draws: int = 32,
    seed: int = 0,
    batch_size: int = 512,
) -> ActiveDimensions:
    """Which dimensions of z depend on x: Var E[z|x] / Var z, by analysis of variance.

    It needs only draws of z, and no prior to set their scale, so it also serves flows.
    """
    seeds, means, variances = _seeds(seed), [], []
    for batch in _batches(x, batch_size, draws, least_draws=2):
        q = encoder(batch)
        z = np.array([np.asarray(q.sample(seed=next(seeds))) for _ in range(draws)], float)
        z = z.reshape(draws, len(batch), -1)
        means.append(z.mean(axis=0))
        variances.append(z.var(axis=0, ddof=1))
    within = np.concatenate(variances).mean(axis=0)
    between = np.maximum(np.concatenate(means).var(axis=0, ddof=1) - within / draws, 0)
    total = between + within
    return ActiveDimensions(between / np.where(total > 0, total, 1), threshold)


def _seeds(seed: int) -> Iterator[Any]:
    # Imported here so that checking tables does not have to load Keras.
    from cyclekeras.backend import as_seed

    generator = np.random.default_rng(seed)
    return (as_seed(generator.integers(2**31 - 1, size=2)) for _ in itertools.count())


def _batches(x: npt.ArrayLike, size: int, draws: int, least_draws: int) -> list[np.ndarray]:
    rows = np.asarray(x, "float32")
    if not rows.ndim or len(rows) < 2 or draws < least_draws:
        raise InputError(f"this needs at least 2 rows of x, and draws of at least {least_draws}")
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _log_odds(first: Any, second: Any, value: Any, other: Any) -> np.ndarray:
    def score(distribution: Any, point: Any) -> np.ndarray:
        # A distribution that scores each coordinate apart stands for their product.
        return np.asarray(distribution.log_prob(point), float).reshape(len(point), -1).sum(axis=1)

    with np.errstate(invalid="ignore"):
        return (
            score(first, value) - score(first, other) - score(second, value) + score(second, other)
        )


def _root_ratio(top: np.ndarray, bottom: np.ndarray) -> tuple[float, float]:
    """sqrt(mean top / mean bottom) and its standard error, by the delta method."""
    if not top.any():
        return 0.0, 0.0
    ratio = top.mean() / bottom.mean()
    error = np.std(top - ratio * bottom, ddof=1) / np.sqrt(len(top)) / bottom.mean()
    return float(np.sqrt(ratio)), float(error / (2 * np.sqrt(ratio)))
