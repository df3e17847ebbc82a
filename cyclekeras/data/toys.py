"""Two-dimensional distributions."""

from cyclekeras.datasets.toys import TOYS, eight_gaussians, pinwheel

__all__ = ["TOYS", "eight_gaussians", "pinwheel"]
