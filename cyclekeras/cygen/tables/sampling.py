"""Draws the unknown cells of rows."""

import dataclasses

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, while_loop
from cyclekeras.backend.noise import uniform_like
from cyclekeras.cygen.tables.columns.base import UNKNOWN
from cyclekeras.cygen.tables.network import RowNetwork
from cyclekeras.cygen.tables.passes import collect, log_probs
from cyclekeras.errors import InputError


@dataclasses.dataclass(frozen=True)
class TableSampler:
    """How rows are drawn.

    Attributes:
        sampler: "ancestral" draws each column once, given those before it. "gibbs" is the cycle:
            it starts from independent columns, and draws each again given all the others.
        sampler_steps: The rounds of the cycle.
        candidates: Where cells are given, the ancestral sampler draws so many rows, and keeps one
            by importance resampling. That brings it closer to the model's own joint distribution.

    Example:
        >>> ck.tables.TableSampler("gibbs").sampler_steps
        20
    """

    sampler: str = "ancestral"
    sampler_steps: int = 20
    candidates: int = 8

    def __post_init__(self) -> None:
        if self.sampler not in ("ancestral", "gibbs"):
            raise InputError(f"no sampler {self.sampler!r}; choose ancestral or gibbs")
        if self.sampler_steps < 1 or not 1 <= self.candidates <= 256:
            raise InputError("sampler_steps must be positive, and candidates from 1 to 256")

    @property
    def with_nothing_given(self) -> "TableSampler":
        """One pass is then exact."""
        return dataclasses.replace(self, candidates=1)


def draws(
    network: RowNetwork, known: Tensor, seeds: Seed, fill: Tensor, sampler: TableSampler
) -> tuple[Tensor, Tensor]:
    """Bins for the unknown cells, and noise to place each value within its bin.

    Args:
        seeds: One for each row.
        fill: 1 for each row, of shape (rows, 1), whose cells may not be drawn empty.
    """
    seeds, value_seeds = split_seed(seeds)
    if sampler.sampler == "gibbs":
        bins = _cycled(network, known, seeds, fill, sampler.sampler_steps)
    elif sampler.candidates > 1:
        bins = _resampled(network, known, seeds, fill, sampler.candidates)
    else:
        bins = collect(network, known, _Chooser(network, known, seeds, fill), replaces=True)
    return bins, uniform_like(ops.cast(known, "float32"), value_seeds)


class _Chooser:
    """Draws a field's unknown cells from its logits."""

    def __init__(self, network: RowNetwork, known: Tensor, seeds: Seed, fill: Tensor) -> None:
        self.network, self.known, self.fill = network, network.by_field(known), fill
        noise = uniform_like(ops.cast(known, "float32"), seeds)
        self.noise = network.by_field(noise[:, :, None])
        self._draws: list[tuple[Tensor, Tensor, Tensor]] = []

    def __call__(self, place: int, logits: Tensor) -> Tensor:
        chances = self.network.conditionals[place].chances(logits, self.fill)
        totals, is_open = ops.cumsum(chances, axis=1), self.known[place] == UNKNOWN
        passed = totals < self.noise[place] * totals[:, -1:]
        drawn = ops.sum(ops.cast(passed, "int32"), axis=1)
        self._draws.append((chances, drawn, is_open))
        return ops.where(is_open, drawn, self.known[place])

    def log_chance(self) -> Tensor:
        """Of all that it has drawn in each row."""
        return sum(
            ops.where(is_open, ops.log(ops.take_along_axis(p, drawn[:, None], axis=1)[:, 0]), 0.0)
            for p, drawn, is_open in self._draws
        )


def _resampled(network: RowNetwork, known: Tensor, seeds: Seed, fill: Tensor, count: int) -> Tensor:
    """A column's conditional given later ones is learnt from fewer rows than the joint is."""
    choice_seeds, *own_seeds = split_seed(seeds, count + 1)
    known, fill = (ops.tile(x, (count, 1)) for x in (known, fill))
    choose = _Chooser(network, known, ops.concatenate(own_seeds), fill)
    bins = collect(network, known, choose, replaces=True)
    weights = ops.sum(log_probs(network, bins), axis=1) - choose.log_chance()
    weights = ops.transpose(ops.reshape(weights, (count, -1)))
    best = ops.argmax(weights - ops.log(-ops.log(uniform_like(weights, choice_seeds))), axis=1)
    rows = ops.shape(best)[0]
    return ops.take(bins, best * rows + ops.arange(rows, dtype="int32"), axis=0)


def _cycled(network: RowNetwork, known: Tensor, seeds: Seed, fill: Tensor, rounds: int) -> Tensor:
    def cycle(state: tuple[Tensor, Seed, Tensor]) -> tuple[Tensor, Seed, Tensor]:
        done, seeds, bins = state
        now, later = split_seed(seeds)
        choose = _Chooser(network, known, now, fill)
        return done + 1, later, collect(network, bins, choose, replaces=True)

    first, later = split_seed(seeds)
    choose, zeros = _Chooser(network, known, first, fill), ops.zeros_like(fill)
    start = [choose(place, c.logits(zeros)) for place, c in enumerate(network.conditionals)]
    state = ops.zeros((), "int32"), later, ops.stack(start, axis=1)
    return while_loop(lambda state: state[0] < rounds, cycle, state)[2]
