"""A picture of where two tables are positive, and of the supports or the witness among them."""

import os

import numpy as np

from cyclekeras.theory.tables import TableVerdict


def draw_supports(
    path: str | os.PathLike[str],
    x_given_z: np.ndarray,
    z_given_x: np.ndarray,
    verdict: TableVerdict,
) -> None:
    """Three panels: p(x|z), q(z|x), and each complete support in a colour. Zeros are white."""
    # Imported here because they are slow to load.
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    labels = np.full(x_given_z.shape, np.nan)
    for index, support in enumerate(verdict.supports):
        block = np.ix_(support.rows, support.columns)
        labels[block] = np.where(support.block > 0, index % 10, np.nan)
    last = f"complete supports: {len(verdict.supports)}"
    shading = {"cmap": "Blues", "vmin": -0.3, "vmax": 1}
    panels = {
        "p(x|z)": (np.where(x_given_z > 0, x_given_z, np.nan), shading),
        "q(z|x)": (np.where(z_given_x > 0, z_given_x, np.nan), shading),
        last: (labels, {"cmap": "tab10", "vmin": 0, "vmax": 9}),
    }
    figure = Figure((10.5, 3.8), layout="constrained")
    extent = (0.5, x_given_z.shape[1] + 0.5, len(x_given_z) + 0.5, 0.5)
    for axis, (title, (cells, style)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axis.imshow(cells, extent=extent, aspect="auto", interpolation="nearest", **style)
        axis.set(title=title, xlabel="z (column)", ylabel="x (row)")
        for ruler in (axis.xaxis, axis.yaxis):
            ruler.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if verdict.witness is not None:
            rows, columns = np.array([*verdict.witness.cells, verdict.witness.cells[0]]).T + 1
            axis.plot(columns, rows, "rx-", markersize=12)
            figure.suptitle(f"incompatible: the {verdict.witness.kind} is in red")
    figure.savefig(path)
