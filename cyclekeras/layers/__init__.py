"""Conditionals and networks, usable in any Keras model."""

from cyclekeras.layers.bernoulli import Bernoulli
from cyclekeras.layers.categorical import Categorical
from cyclekeras.layers.conditional import Conditional
from cyclekeras.layers.gaussian import Gaussian

__all__ = ["Bernoulli", "Categorical", "Conditional", "Gaussian"]
