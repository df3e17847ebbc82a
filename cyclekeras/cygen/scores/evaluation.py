"""Scores and pictures of a trained CyGen model or baseline, all on the same terms."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from cyclekeras.cygen.base import LatentModel
from cyclekeras.cygen.defaults import is_images
from cyclekeras.cygen.model import CyGen
from cyclekeras.cygen.scores.chain_check import in_deviations
from cyclekeras.cygen.scores.latent_accuracy import latent_accuracy
from cyclekeras.cygen.scores.two_sample import mode_shares, nearest_neighbour_accuracy
from cyclekeras.io.arrays import Array
from cyclekeras.io.images import write_image_grid
from cyclekeras.report import pictures
from cyclekeras.theory import active_dimensions, compatibility_report

_DIAGNOSED_ROWS = 256
_GRID_POINTS = 100
_IMAGES_SHOWN = 100


def score_samples(
    model: LatentModel, held_out: Array, seed: int = 0
) -> tuple[dict[str, Any], np.ndarray]:
    """Draws as many samples as there are held-out rows. Returns their scores, and them."""
    chains = model.sample_chains(len(held_out), seed)
    samples, reference = (in_deviations(model, x) for x in (chains.x, held_out.values))
    scores: dict[str, Any] = {
        "rows": len(held_out),
        "nearest_neighbour_accuracy": nearest_neighbour_accuracy(samples, reference),
    }
    if held_out.labels is not None:
        scores["mode_shares"] = mode_shares(samples, reference, held_out.labels)
    if model.sampler.steps:
        diagnostics = ("accepted", "not_finite", "travel")
        scores["chains"] = {name: float(getattr(chains, name).mean()) for name in diagnostics}
    return scores, chains.x


def score_codes(model: LatentModel, train: Array, held_out: Array, seed: int = 0) -> dict[str, Any]:
    """The width of q(z|x) against the spread of the codes, and the accuracy of a class from z."""
    codes = model.encode(held_out.values)
    draws = [model.encode(held_out.values, seed + index) for index in range(2)]
    width = np.std(draws[0] - draws[1]) / np.sqrt(2)
    scores = {"posterior_width": float(width / (np.sqrt(codes.var(axis=0).mean()) + 1e-12))}
    if train.labels is not None and held_out.labels is not None:
        known = model.encode(train.values), train.labels
        scores["latent_accuracy"] = latent_accuracy(*known, codes, held_out.labels, seed)
    return scores


def diagnose(model: LatentModel, held_out: Array, seed: int = 0) -> dict[str, Any]:
    """How compatible the conditionals are, and how many dimensions of z depend on x."""
    rows = held_out.take(np.random.default_rng(seed).permutation(len(held_out))[:_DIAGNOSED_ROWS])
    scaled, labels = model.scaled_rows(rows.values, rows.labels)
    decoder, encoder = model.conditionals(labels)
    # In one batch, since the decoder is tied to these labels.
    report = compatibility_report(encoder, decoder, scaled, 2, seed, len(rows))
    active = active_dimensions(encoder, scaled, seed=seed)
    return {"compatibility": dataclasses.asdict(report), "active_dimensions": active.count}


def save_pictures(model: LatentModel, held_out: Array, samples: np.ndarray, folder: Path) -> None:
    """Writes samples.png and latent.png, and density.png for CyGen on two columns."""
    labels = {} if held_out.labels is None else dict.fromkeys(["data", "z"], held_out.labels)
    pictures.save_scatter(folder / "latent.png", {"z": model.encode(held_out.values)}, labels)
    if is_images(held_out.values):
        write_image_grid(folder / "samples.png", samples[:_IMAGES_SHOWN])
        return
    panels = {"data": held_out.values, "samples": samples}
    if model.scaling and model.row_shape != (2,):
        panels = {name: model.scaling.standardize(rows) for name, rows in panels.items()}
    pictures.save_scatter(folder / "samples.png", panels, labels, same_axes=True)
    if isinstance(model, CyGen) and model.row_shape == (2,) and not model.classes:
        _save_density(model, held_out.values, samples, folder / "density.png")


def _save_density(model: LatentModel, data: np.ndarray, samples: np.ndarray, path: Path) -> None:
    margin = 0.1 * np.ptp(data, axis=0) + (np.ptp(data, axis=0) == 0)
    low, high = data.min(axis=0) - margin, data.max(axis=0) + margin
    across, up = np.linspace(low, high, _GRID_POINTS).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    counts = np.histogram2d(samples[:, 1], samples[:, 0], (up[::2], across[::2]))[0]
    panels = {
        "samples": np.log(counts + 1e-9),
        "p(x) by log_density": model.log_density(grid, draws=4).reshape(len(up), -1),
    }
    pictures.save_density(path, panels, (low[0], high[0], low[1], high[1]))
