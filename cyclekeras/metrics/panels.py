"""Grids of grey pictures side by side, each under a title."""

import os
from collections.abc import Mapping

import numpy as np


def save_picture_panels(path: str | os.PathLike[str], panels: Mapping[str, np.ndarray]) -> None:
    """Each panel has shape (rows, columns, height, width, 1), with values in [0, 1]."""
    # Imported here because they are slow to load.
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    shades = colormaps["gray"].with_extremes(bad="steelblue")
    figure = Figure((3.4 * len(panels), 7.2), layout="constrained")
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axis, (title, pictures) in zip(axes, panels.items(), strict=True):
        spaced = np.pad(pictures[..., 0], [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=np.nan)
        # A little gamma, so that the faint smear of an averaged border shows.
        axis.imshow(
            np.block([list(row) for row in spaced]) ** 0.6,
            shades,
            vmin=0,
            vmax=1,
            interpolation="none",
        )
        axis.set_title(title)
        axis.set_axis_off()
    figure.savefig(path, dpi=150)
