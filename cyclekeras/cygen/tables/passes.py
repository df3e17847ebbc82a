"""What one pass over a row's fields can give: likelihoods and guesses."""

from collections.abc import Callable

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed
from cyclekeras.backend.noise import uniform_like
from cyclekeras.cygen.tables.network import Context, RowNetwork

_PLAIN_SHARE = 0.6
"""The share of training rows with no given cell, as in plain sampling."""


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
    return collect(network, bins, log_prob, context)


def guesses(network: RowNetwork, known: Tensor) -> Tensor:
    """The best guess at each cell from the known ones."""
    return collect(network, known, lambda p, logits: network.conditionals[p].guess(logits))


def collect(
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
