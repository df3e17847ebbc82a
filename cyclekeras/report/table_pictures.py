"""Pictures that compare the columns of two tables, and their pairs."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cyclekeras.report.pictures import panel_grid, save_figure

_NAME_LENGTH = 20


def save_share_bars(
    path: Path, panels: Mapping[str, tuple[Sequence[str], Mapping[str, Sequence[float]]]]
) -> None:
    """A panel for each column: the names of its groups, and each table's share of them."""
    figure, axes = panel_grid(len(panels))
    for axis, (title, (names, sides)) in zip(axes, panels.items(), strict=True):
        places, height = np.arange(len(names)), 0.8 / len(sides)
        for index, (side, shares) in enumerate(sides.items()):
            axis.barh(places - 0.4 + index * height, shares, height, align="edge", label=side)
        axis.set_yticks(places, _short(names), fontsize=8, parse_math=False)
        axis.invert_yaxis()
        axis.set_title(title, fontsize=10, parse_math=False)
    axes[0].legend()
    save_figure(figure, path)


def save_pair_matrices(path: Path, names: Sequence[str], panels: Mapping[str, np.ndarray]) -> None:
    """A matrix for each table, with a value for each pair of columns, all on one scale."""
    figure, axes = panel_grid(len(panels))
    figure.set_size_inches(figure.get_size_inches() * 1.6)
    top, places = max(np.nanmax(matrix) for matrix in panels.values()), range(len(names))
    for axis, (title, matrix) in zip(axes, panels.items(), strict=True):
        image = axis.imshow(matrix, vmin=0, vmax=top)
        axis.set_xticks(places, _short(names), fontsize=7, rotation=90, parse_math=False)
        axis.set_yticks(places, _short(names), fontsize=7, parse_math=False)
        axis.set_title(title, fontsize=10)
    figure.colorbar(image, ax=axes, shrink=0.6)
    save_figure(figure, path)


def _short(names: Sequence[str]) -> list[str]:
    return [textwrap.fill(name, _NAME_LENGTH, max_lines=2, placeholder="…") for name in names]
