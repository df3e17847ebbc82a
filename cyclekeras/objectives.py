"""Losses, as pure functions of conditionals and a seed."""

from cyclekeras.conditionals.cycle import Fork, x_cycle, y_cycle
from cyclekeras.cycle_cvae.marginal import marginal_gap
from cyclekeras.cygen.objectives.compatibility import compatibility_loss
from cyclekeras.cygen.objectives.elbo import elbo_terms
from cyclekeras.cygen.objectives.likelihood import optimistic_log_likelihood

__all__ = [
    "Fork",
    "compatibility_loss",
    "elbo_terms",
    "marginal_gap",
    "optimistic_log_likelihood",
    "x_cycle",
    "y_cycle",
]
