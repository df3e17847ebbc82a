"""Data for the affine CycleCVAE."""

from cyclekeras.cycle_cvae.affine.data import AffineData

__all__ = ["AffineData"]
