"""The jobs on values, for Python and for the export alike. Each gets the network's part of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cyclekeras.backend import Tensor
from cyclekeras.cygen.tables.completion import complete
from cyclekeras.cygen.tables.schema import Schema, Values


def draw_values(
    schema: Schema, given: Values, fill: bool, draws: Callable[[Tensor], Any], xp: Any = np
) -> Values:
    """With a draw for each NaN. With `fill`, no draw is empty."""
    bins, noise = draws(schema.bins(given, xp, "learnt" if fill else "all"))
    noise = xp.astype(noise, "float64")
    drawn = [field.draw(bins[:, p], noise[:, p], xp) for p, field in enumerate(schema.fields)]
    return complete(schema, given, drawn, xp)


def guess_values(
    schema: Schema, given: Values, guesses: Callable[[Tensor], Tensor], xp: Any = np
) -> Values:
    """With the best guess for each NaN."""
    found = xp.astype(guesses(schema.bins(given, xp, "learnt")), "float64")
    guessed = [field.guessed(found[:, p], xp) for p, field in enumerate(schema.fields)]
    for place, field in enumerate(schema.fields):
        # The mean of a day of the week says nothing.
        if field.is_withheld or place in schema.phase_fields:
            guessed[place] = guessed[place] * np.nan
    return complete(schema, given, guessed, xp)


def log_density(
    schema: Schema, values: Values, log_probs: Callable[[Tensor], Tensor], xp: Any = np
) -> Tensor:
    """The log-probability of each row's bins, and of its values within them."""
    found = xp.astype(log_probs(schema.bins(values, xp)), "float64")
    measured = schema.measured(values, xp)
    terms = [
        found[:, p] + field.log_share(measured[p], xp) for p, field in enumerate(schema.fields)
    ]
    for place, gap in schema.gap_fields.items():
        # A start and a gap leave nothing to say about the end.
        terms[gap.upper] = xp.where(xp.isnan(measured[place]), terms[gap.upper], 0.0)
    for place, phase in schema.phase_fields.items():
        # The date has counted its phase once already, as one of so many that are alike.
        alike = float(np.log(schema.numbers[phase.place].ticks(phase.period)))
        terms[place] = xp.where(xp.isnan(measured[place]), 0.0, terms[place] + alike)
    return sum(terms[1:], terms[0])
