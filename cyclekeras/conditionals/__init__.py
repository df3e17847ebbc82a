"""Layers that map a tensor to a distribution, and the two cycles that they make."""
