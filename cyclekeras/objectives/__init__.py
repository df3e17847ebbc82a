"""Losses, as pure functions of conditionals and a seed."""

from cyclekeras.objectives.compatibility import compatibility_loss
from cyclekeras.objectives.cycle import Fork, x_cycle, y_cycle
from cyclekeras.objectives.elbo import elbo_terms
from cyclekeras.objectives.likelihood import optimistic_log_likelihood
from cyclekeras.objectives.marginal import marginal_gap

__all__ = [
    "Fork",
    "compatibility_loss",
    "elbo_terms",
    "marginal_gap",
    "optimistic_log_likelihood",
    "x_cycle",
    "y_cycle",
]
