"""Scores and pictures of a trained CycleCVAE or CycleBase."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from cyclekeras.cycle_cvae.digit_tiles.data import DIGITS, digit_tiles, labelled_digit_tiles
from cyclekeras.cycle_cvae.digit_tiles.scores import best_relabelling, score_digit_tiles
from cyclekeras.cycle_cvae.model import CycleCVAE
from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.io.arrays import Array
from cyclekeras.io.images import write_image_grid
from cyclekeras.report.pictures import save_picture_panels, save_scatter
from cyclekeras.theory import active_dimensions

_BASE_STEPS = 1200
_SCORED_DRAWS = 200
_SHOWN_DRAWS = 6
_SHOWN_ROWS = 10
_DIAGNOSED_ROWS = 2048


def training_scores(model: CycleCVAE, x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """What two collections can show without pairs: the loss terms, and the labels' shares."""
    terms = model.evaluate(x, y, 1024, verbose=0, return_dict=True)
    terms.pop("pairs", None)
    scores = {"training_terms": terms}
    if model.class_names:
        labels = {"real": y, "predicted": model.infer(x)}
        scores["label_shares"] = {
            name: {side: float(np.mean(found == index)) for side, found in labels.items()}
            for index, name in enumerate(model.class_names)
        }
    return scores


def count_active(model: CycleCVAE, x: np.ndarray, seed: int) -> dict[str, int]:
    """The dimensions of z that depend on x. Nothing for a model without z."""
    if model.encoder is None:
        return {}
    active = active_dimensions(model.posterior, _some(x, seed), seed=seed)
    return {"active_dimensions": active.count}


def save_pictures(model: CycleCVAE, x: np.ndarray, y: np.ndarray, seed: int, folder: Path) -> None:
    """Writes latent.png for a model with z, and samples.png for images or a table."""
    x = _some(x, seed)
    if model.encoder:
        labels = {"z": model.infer(x)} if model.has_labels else None
        save_scatter(folder / "latent.png", {"z": model.encode(x)}, labels)
    if x.ndim == 4 and x.shape[-1] in (1, 3):
        shown = np.unique(y, axis=0) if model.has_labels else _some(y, seed)
        drawn = model.sample(shown[:_SHOWN_ROWS], _SHOWN_DRAWS, seed)
        write_image_grid(folder / "samples.png", drawn.reshape(-1, *x.shape[1:]), _SHOWN_DRAWS)
    elif x.ndim == 2:
        y = np.resize(_some(y, seed), (len(x), *y.shape[1:]))
        panels = {"data": x, "samples": model.sample(y, 1, seed, noise=True)[:, 0]}
        if model.x_scaling and x.shape[1] > 2:
            panels = {name: model.x_scaling.standardize(rows) for name, rows in panels.items()}
        save_scatter(folder / "samples.png", panels, same_axes=True)


def tile_scores(model: CycleCVAE, seed: int) -> dict[str, Any]:
    """Both directions of a model of digit tiles, against the answers that it never saw."""
    tiles = labelled_digit_tiles()
    samples = model.sample(np.arange(DIGITS), _SCORED_DRAWS, seed)
    return score_digit_tiles(model.infer(tiles.pictures), tiles.digits, samples)


def compare_with_base(
    model: CycleCVAE, preset: CyclePreset, seed: int, folder: Path
) -> dict[str, Any]:
    """Train the plain cycle on digit tiles too, and draw the samples of both beside real ones."""
    x, y = digit_tiles()
    base = dataclasses.replace(preset, latent_size=0).build(Array(x), y.tolist(), seed)
    # One long epoch: Keras takes longer to start one than to make a step.
    base.fit(x, np.resize(y, _BASE_STEPS * preset.batch_size), preset.batch_size, verbose=0)
    tiles = labelled_digit_tiles()
    real = tiles.pictures.reshape(DIGITS, -1, *tiles.pictures.shape[1:])
    panels = {"Real": np.random.default_rng(seed).permutation(real, axis=1)[:, :_SHOWN_DRAWS]}
    for drawer in (base, model):
        digit_of = best_relabelling(drawer.infer(tiles.pictures), tiles.digits, DIGITS)
        panels[type(drawer).__name__] = drawer.sample(np.argsort(digit_of), _SHOWN_DRAWS, seed)
    save_picture_panels(folder / "samples.png", panels)
    return tile_scores(base, seed)


def _some(rows: np.ndarray, seed: int) -> np.ndarray:
    return rows[np.random.default_rng(seed).permutation(len(rows))[:_DIAGNOSED_ROWS]]
