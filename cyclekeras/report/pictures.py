"""Pictures of samples, densities, latent spaces and losses, written as PNG files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cyclekeras.io.ownership import check_own_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL_INCHES = 3.6
PANELS_PER_ROW = 4

_MARK = "a picture by cyclekeras"


def save_scatter(
    path: str | os.PathLike[str],
    panels: Mapping[str, np.ndarray],
    labels: Mapping[str, np.ndarray] | None = None,
    same_axes: bool = False,
) -> None:
    """Draws one titled panel per set of points, coloured by `labels[title]` where given.

    Points with more than two coordinates are shown on their first two principal axes. With
    `same_axes`, every panel takes the axes and the limits of the first.
    """
    figure, axes = panel_grid(len(panels))
    first = next(iter(panels.values()))
    for axis, (title, points) in zip(axes, panels.items(), strict=True):
        x, y = _project(points, first if same_axes else points).T
        colours: dict[str, Any] = {}
        if labels is not None and title in labels:
            classes = np.unique(labels[title], return_inverse=True)[1]
            colours = {"c": classes % 10, "cmap": "tab10", "vmin": 0, "vmax": 9}
        axis.scatter(x, y, s=2, linewidths=0, **colours)
        axis.set_title(title, fontsize=10, parse_math=False)
        if same_axes:
            axis.set(xlim=axes[0].get_xlim(), ylim=axes[0].get_ylim())
    save_figure(figure, path)


def save_picture_panels(path: str | os.PathLike[str], panels: Mapping[str, np.ndarray]) -> None:
    """Titled grids, each of shape (rows, columns, height, width, 1), with values in [0, 1]."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    shades = colormaps["gray"].with_extremes(bad="steelblue")
    figure = Figure((3.4 * len(panels), 7.2), layout="constrained")
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axis, (title, pictures) in zip(axes, panels.items(), strict=True):
        spaced = np.pad(pictures[..., 0], [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=np.nan)
        # Gamma correction, so that the faint smear of an averaged border shows.
        mosaic = np.block([list(row) for row in spaced]) ** 0.6
        axis.imshow(mosaic, shades, vmin=0, vmax=1, interpolation="none")
        axis.set_title(title)
        axis.set_axis_off()
    save_figure(figure, path, dpi=150)


def save_density(
    path: str | os.PathLike[str],
    panels: Mapping[str, np.ndarray],
    extent: tuple[float, float, float, float],
) -> None:
    """Draws log-densities on a grid, rows going up, over `(left, right, bottom, top)`."""
    figure, axes = panel_grid(len(panels))
    for axis, (title, log_density) in zip(axes, panels.items(), strict=True):
        density = np.exp(log_density - np.nanmax(log_density))
        axis.imshow(density, origin="lower", extent=extent, aspect="auto")
        axis.set_title(title, fontsize=10, parse_math=False)
    save_figure(figure, path)


def save_loss_curves(
    path: str | os.PathLike[str],
    curves: Mapping[str, Sequence[float]],
    steps: Sequence[float] | None = None,
) -> None:
    """Draws one panel per loss term; `val_<term>` shares the panel of its term."""
    terms = list(dict.fromkeys(name.removeprefix("val_") for name in curves))
    figure, axes = panel_grid(len(terms))
    for axis, term in zip(axes, terms, strict=True):
        for name in (term, f"val_{term}"):
            if name in curves:
                values = curves[name]
                axis.plot(range(1, len(values) + 1) if steps is None else steps, values, label=name)
        axis.set_xlabel("epoch" if steps is None else "step")
        axis.legend()
    save_figure(figure, path)


def save_figure(figure: "Figure", path: str | os.PathLike[str], **options: Any) -> None:
    check_own_file(path := Path(path), _MARK)
    marked = path.suffix.lower() in (".png", ".pdf", ".svg")
    figure.savefig(path, metadata={"Creator": _MARK} if marked else None, **options)


def panel_grid(count: int) -> tuple["Figure", list["Axes"]]:
    # Imported here because it takes a second. A bare Figure needs no screen and no global state.
    from matplotlib.figure import Figure

    columns = max(1, min(count, PANELS_PER_ROW))
    rows = max(1, -(-count // columns))
    figure = Figure((columns * PANEL_INCHES, rows * PANEL_INCHES), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _project(points: np.ndarray, reference: np.ndarray) -> np.ndarray:
    points, reference = (np.reshape(rows, (len(rows), -1)) for rows in (points, reference))
    if points.shape[1] == 1:
        return np.column_stack([points[:, 0], np.arange(len(points))])
    if points.shape[1] == 2:
        return points
    centre = reference.mean(axis=0)
    directions = np.linalg.svd(reference - centre, full_matrices=False)[2][:2]
    return (points - centre) @ directions.T
