"""What one pass over a row's fields can give: likelihoods, guesses and draws."""

import dataclasses
from collections.abc import Callable

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, while_loop
from cyclekeras.backend.noise import uniform_like
from cyclekeras.cygen.tables.columns.base import UNKNOWN
from cyclekeras.cygen.tables.network import Context, RowNetwork
from cyclekeras.errors import InputError

_PLAIN_SHARE = 0.6
"""The share of training rows with no given cell, as in plain sampling."""


@dataclasses.dataclass(frozen=True)
class TableSampler:
    """How rows are drawn.

    Attributes:
        sampler: "ancestral" draws each column once, given those before it. "gibbs" is the cycle:
            it starts from independent columns, and draws each again given all the others.
        sampler_steps: The rounds of the cycle.

    Example:
        >>> ck.tables.TableSampler("gibbs").sampler_steps
        20
    """

    sampler: str = "ancestral"
    sampler_steps: int = 20

    def __post_init__(self) -> None:
        if self.sampler not in ("ancestral", "gibbs"):
            raise InputError(f"no sampler {self.sampler!r}; choose ancestral or gibbs")
        if self.sampler_steps < 1:
            raise InputError("sampler_steps must be positive")


def training_context(bins: Tensor, width: int, dropout: Tensor, seed: Seed) -> Context:
    """Each row gets no given cells, or a random share of them, as `given` and `impute` need."""
    row_seed, cell_seed, dropout_seed = split_seed(seed, 3)
    cells = ops.cast(bins, "float32")
    share, coin = ops.split(uniform_like(ops.tile(cells[:, :1], (1, 2)), row_seed), 2, axis=1)
    share = (share - _PLAIN_SHARE) / (1 - _PLAIN_SHARE)
    kept = uniform_like(ops.tile(share, (1, width)), dropout_seed) >= dropout
    return Context(
        given=ops.cast(uniform_like(cells, cell_seed) < share, "float32"),
        chained=ops.cast((share < 0) | (coin < 0.5), "float32"),
        kept=ops.cast(kept, "float32") / (1 - dropout),
    )


def log_probs(network: RowNetwork, bins: Tensor, context: Context | None = None) -> Tensor:
    """Of each cell's bin. Without a context, given those before it: their sum is the row's."""
    columns = network.by_field(bins)

    def log_prob(place: int, logits: Tensor) -> Tensor:
        return -ops.sparse_categorical_crossentropy(columns[place], logits, from_logits=True)

    context = context or Context(ops.zeros_like(bins, "float32"), 1.0)
    return _collect(network, bins, log_prob, context)


def guesses(network: RowNetwork, known: Tensor) -> Tensor:
    """The best guess at each cell from the known ones."""
    return _collect(network, known, lambda p, logits: network.conditionals[p].guess(logits))


def draws(
    network: RowNetwork, known: Tensor, seeds: Seed, fill: Tensor, sampler: TableSampler
) -> tuple[Tensor, Tensor]:
    """Bins for the unknown cells, and noise to place each value within its bin.

    Args:
        seeds: One for each row.
        fill: 1 for each row, of shape (rows, 1), whose cells may not be drawn empty.
    """
    like, fixed = ops.cast(known, "float32"), network.by_field(known)
    seeds, value_seeds = split_seed(seeds)

    def chooser(seeds: Seed) -> Callable[[int, Tensor], Tensor]:
        noise = network.by_field(uniform_like(like, seeds))

        def choose(place: int, logits: Tensor) -> Tensor:
            drawn = network.conditionals[place].choose(logits, noise[place], fill)
            return ops.where(fixed[place] == UNKNOWN, drawn, fixed[place])

        return choose

    def cycle(state: tuple[Tensor, Seed, Tensor]) -> tuple[Tensor, Seed, Tensor]:
        rounds, seeds, bins = state
        now, later = split_seed(seeds)
        return rounds + 1, later, _collect(network, bins, chooser(now), replaces=True)

    if sampler.sampler == "ancestral":
        bins = _collect(network, known, chooser(seeds), replaces=True)
    else:
        choose, zeros = chooser(seeds), ops.zeros_like(fill)
        start = [choose(p, c.logits(zeros)) for p, c in enumerate(network.conditionals)]
        state = ops.zeros((), "int32"), seeds, ops.stack(start, axis=1)
        bins = while_loop(lambda state: state[0] < sampler.sampler_steps, cycle, state)[2]
    return bins, uniform_like(like, value_seeds)


def _collect(
    network: RowNetwork,
    bins: Tensor,
    result: Callable[[int, Tensor], Tensor],
    context: Context | None = None,
    replaces: bool = False,
) -> Tensor:
    """A result for each cell. If they are bins, they may replace the cells as the pass goes on."""
    results = {}

    def visit(place: int, logits: Tensor) -> Tensor | None:
        results[place] = result(place, logits)
        return results[place] if replaces else None

    network.visit(bins, visit, context)
    return ops.stack([results[place] for place in sorted(results)], axis=1)
