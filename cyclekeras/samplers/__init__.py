"""Markov chains that draw from the joint distribution of two conditionals."""

from cyclekeras.samplers.driver import Chains, Kernel, State, run_chains
from cyclekeras.samplers.gibbs import gibbs
from cyclekeras.samplers.langevin import langevin_x, langevin_z
from cyclekeras.samplers.metropolis import metropolis_x
from cyclekeras.samplers.sampler import Sampler

__all__ = [
    "Chains",
    "Kernel",
    "Sampler",
    "State",
    "gibbs",
    "langevin_x",
    "langevin_z",
    "metropolis_x",
    "run_chains",
]
