"""The jobs that an export of the model of a table serves."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from cyclekeras.backend import Tensor, as_seed
from cyclekeras.backend.row_seeds import row_seeds
from cyclekeras.cygen.tables import jobs, passes
from cyclekeras.cygen.tables.columns.base import FEWEST_ROWS
from cyclekeras.cygen.tables.columns.categories import CategoryColumn
from cyclekeras.cygen.tables.export import array_ops as xp
from cyclekeras.cygen.tables.export.cells import Cells
from cyclekeras.cygen.tables.sampling import TableSampler, draws
from cyclekeras.cygen.tables.schema import Schema, Values
from cyclekeras.serving.endpoint import SEEDS, Endpoint, traced_once
from cyclekeras.serving.request_checks import Checks, first_failures

_SERVED_COUNTS = range(1, 1_000_001)
_NUMBER, _NUMBERS = keras.KerasTensor((), "int32"), keras.KerasTensor((None,), "int32")


def endpoints(model: Any) -> dict[str, Endpoint]:
    schema, network, cells = model.schema, model.network, Cells(model.schema)
    rows = {"cells": keras.KerasTensor((None, len(schema.columns)), "string")}
    seeded = rows | {"seed": SEEDS}
    read = traced_once(cells.read, rows)

    def network_draws(sampler: TableSampler, known: Tensor, seed: Tensor, fill: Tensor) -> Any:
        fills = fill * tf.ones_like(known[:, :1], tf.float32)
        return draws(network, known, as_seed(row_seeds(seed, known)), fills, sampler)

    known = keras.KerasTensor((None, len(schema.fields)), "int32")
    inputs = {"known": known, "seed": SEEDS, "fill": keras.KerasTensor(())}
    free, steered = (
        traced_once(functools.partial(network_draws, sampler), inputs)
        for sampler in (model.sampler.with_nothing_given, model.sampler)
    )

    def draw(bins: Any, fill: bool, given: Tensor, seed: Tensor) -> dict[str, Tensor]:
        values, checks = read(given)
        drawn = jobs.draw_values(schema, values, fill, lambda x: bins(x, seed, float(fill)), xp)
        checks = checks if fill else {**checks, **_given_checks(schema, values)}
        return {"cells": cells.write(drawn, given), "error": _errors(checks, given)}

    def job(output: str, answer: Callable[[Values, Tensor], Tensor]) -> Endpoint:
        def function(given: Tensor) -> dict[str, Tensor]:
            values, checks = read(given)
            return {output: answer(values, given), "error": _errors(checks, given)}

        return Endpoint(function, rows)

    def impute(values: Values, given: Tensor) -> Tensor:
        guesses = functools.partial(passes.guesses, network)
        return cells.write(jobs.guess_values(schema, values, guesses, xp), given)

    def score(values: Values, _: Tensor) -> Tensor:
        log_probs = functools.partial(passes.log_probs, network)
        return tf.cast(jobs.log_density(schema, values, log_probs, xp), tf.float32)

    draw_freely = traced_once(functools.partial(draw, free, False), seeded)

    def sample(count: Tensor, seed: Tensor) -> dict[str, Tensor]:
        return {"cells": draw_freely(tf.fill((count, len(schema.columns)), ""), seed)["cells"]}

    categories = sum(len(c.labels) for c in schema.columns if isinstance(c, CategoryColumn))
    return {
        "sample": Endpoint(
            sample,
            {"count": _NUMBER, "seed": _NUMBER},
            Endpoint(lambda seed: sample(tf.size(seed), seed), {"seed": _NUMBERS}),
            ranges={"count": _SERVED_COUNTS},
            resources=[cells.table],
            contents={"categories": categories},
            notes=[
                f"The columns of `cells`, in order: {', '.join(schema.names)}.",
                f"It holds only categories and numbers that {FEWEST_ROWS} or more rows share, and "
                "round bin edges. That is not differential privacy.",
            ],
        ),
        "sample_given": Endpoint(functools.partial(draw, steered, False), seeded),
        "impute": job("cells", impute),
        "impute_at_random": Endpoint(functools.partial(draw, steered, True), seeded),
        "score": job("log_density", score),
        "encode": job("z", lambda values, _: network(schema.bins(values, xp))),
    }


def _given_checks(schema: Schema, values: Values) -> Checks:
    """As `frames.check_given` refuses."""
    checks = {
        f"column {column.name!r} has no such category": value != float(column.other)
        for column, value in zip(schema.columns, values, strict=True)
        if isinstance(column, CategoryColumn) and not column.counts[column.other]
    }
    for lower, upper, _ in schema.ordered_pairs:
        cause = f"column {schema.names[upper]!r} is never below {schema.names[lower]!r}"
        gap = values[upper] - values[lower]
        checks[cause] = xp.isnan(gap) | (gap >= 0)
    return checks


def _errors(checks: Checks, rows: Tensor) -> Tensor:
    return tf.broadcast_to(first_failures(checks), tf.shape(rows)[:1])
