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

type ConditionalFunction = Callable[[Any], Any]


@dataclasses.dataclass(frozen=True)
class CompatibilityReport:
    """What `compatibility_report` measured. Each `_error` is a standard error.

    Attributes:
        gap: The root mean square difference between the two log odds ratios, in nats.
        relative_gap: The gap over the root of their summed mean squares: 0 if compatible, about
            1 if they are unrelated or one ignores its input, and at most the root of 2.
        support_conflicts: The share of rectangles where a density was zero or not finite. They
            are left out of the gaps, and any at all speak against compatibility.
        rectangles: How many sets of x, x', z, z' were drawn.

    Example:
        An encoder that ignores x, with a decoder that uses z:

        >>> p = ck.layers.Gaussian(scale=1.0)
        >>> report = ck.theory.compatibility_report(lambda x: p(0 * x), p, np.zeros((50, 1)))
        >>> round(report.relative_gap, 3), report.support_conflicts, report.rectangles
        (1.0, 0.0, 200)
    """

    gap: float
    gap_error: float
    relative_gap: float
    relative_gap_error: float
    support_conflicts: float
    rectangles: int


@dataclasses.dataclass(frozen=True)
class ActiveDimensions:
    """What `active_dimensions` found.

    Attributes:
        shares: For each latent dimension, Var E[z|x] / Var z.
        threshold: The share above which a dimension is `active`.

    Example:
        >>> found = ck.theory.ActiveDimensions(np.array([0.9, 0.001, 0.5]), threshold=0.01)
        >>> found.active.tolist(), found.count
        ([0, 2], 2)
    """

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
    """Measures how far a trained q(z|x) and p(x|z) are from sharing a joint.

    On a rectangle x, x', z, z', each conditional gives a log odds ratio, such as

        log p(x|z) + log p(x'|z') - log p(x|z') - log p(x'|z)

    A joint has only one, and no change of variables in x or z alters it. The difference between
    the two is a finite difference in place of the mixed derivative in the compatibility loss of
    Liu et al. (2021, arXiv:2106.15962), so either variable may be discrete.

    Each row of x starts `draws` rectangles, by z ~ q(z|x), x' ~ p(x|z), z' ~ q(z|x').

    Example:
        For N(az, 1) and N(bx, 1) the relative gap is |a - b| / sqrt(a^2 + b^2), here 0.1 / 0.5:

        >>> normal = ck.layers.Gaussian(scale=1.0)
        >>> q, p = (lambda x: normal(0.3 * x)), (lambda z: normal(0.4 * z))
        >>> round(ck.theory.compatibility_report(q, p, np.zeros((50, 1))).relative_gap, 3)
        0.2
    """
    seeds, ratios = _seeds(seed), []
    for batch in _batches(x, batch_size, draws, min_draws=1):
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
    """Finds the dimensions of z that depend on x, by analysis of variance.

        share = Var E[z|x] / Var z

    It needs only draws of z, and no prior to set their scale, so it also serves flows. An affine
    CycleCVAE keeps only as many dimensions active as it needs: see sections 10.5 and 11 of the
    supplement to Guo et al. (2021, arXiv:2012.07412).

    Example:
        With Var x = 1, z = (3x, 0) + N(0, I) has the shares 9 / 10 and 0:

        >>> encoder = lambda x: ck.layers.Gaussian(scale=1.0)(x * np.float32([3, 0]))
        >>> ck.theory.active_dimensions(encoder, [[-1], [1]] * 250).shares.round(1).tolist()
        [0.9, 0.0]
    """
    seeds, means, variances = _seeds(seed), [], []
    for batch in _batches(x, batch_size, draws, min_draws=2):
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


def _batches(x: npt.ArrayLike, size: int, draws: int, min_draws: int) -> list[np.ndarray]:
    rows = np.asarray(x, "float32")
    if not rows.ndim or len(rows) < 2 or draws < min_draws:
        raise InputError(f"this needs at least 2 rows of x, and draws of at least {min_draws}")
    return np.split(rows, range(size, len(rows), size))


def _log_odds(first: Any, second: Any, value: Any, other: Any) -> np.ndarray:
    def log_prob(distribution: Any, point: Any) -> np.ndarray:
        # A distribution that scores each coordinate apart stands for their product.
        return np.asarray(distribution.log_prob(point), float).reshape(len(point), -1).sum(axis=1)

    with np.errstate(invalid="ignore"):
        odds = [log_prob(each, value) - log_prob(each, other) for each in (first, second)]
        return odds[0] - odds[1]


def _root_ratio(top: np.ndarray, bottom: np.ndarray) -> tuple[float, float]:
    """sqrt(mean top / mean bottom) and its standard error, by the delta method."""
    if not top.any():
        return 0.0, 0.0
    ratio = top.mean() / bottom.mean()
    error = np.std(top - ratio * bottom, ddof=1) / np.sqrt(len(top)) / bottom.mean()
    return float(np.sqrt(ratio)), float(error / (2 * np.sqrt(ratio)))
