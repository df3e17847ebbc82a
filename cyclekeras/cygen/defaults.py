"""The settings that suit each kind of data, where they differ from `LatentPreset`'s own."""

import math
from typing import Any

import numpy as np

from cyclekeras.backend.config import default
from cyclekeras.cygen.baselines.adversarial import GibbsNet
from cyclekeras.cygen.baselines.dae import DAE
from cyclekeras.cygen.networks import RowShape
from cyclekeras.errors import InputError

ADVERSARIES = ("bigan", "gibbsnet")
PAPER_NETWORKS: dict[RowShape, str] = {(28, 28, 1): "gated", (32, 32, 3): "svhn"}

_ENCODER_SCALE = 0.35
_MOST_WIDE_COLUMNS = 3
_MOST_COMPONENTS = 8
_ROWS_PER_COMPONENT = 10
# A wide encoder lets the chain take long steps. The x behind one z may then lie in several modes,
# so the decoder is a mixture.
_WIDE = {
    "flow_steps": 0,
    "encoder_scale": _ENCODER_SCALE,
    "decoder_scale": 0.01,
    "compatibility_weight": 0.15,
    "form": "rectangle",
    "draws": 1,
    "keep_kl": True,
    "learning_rate": 6e-3,
    "sampler": "gibbs",
    "step_size": 0.0,
    "start": "noise",
}
_TABLE = {"decoder_scale": 0.1}
_IMAGES = {
    "network": "conv",
    "latent": 32,
    "reflections": 4,
    "decoder_scale": 0.1,
    "pretraining": 0.8,
    "compatibility_weight": 1e-3,
    "kl_weight": 3.0,
    "occlusion": 0.2,
    "draws": 1,
    "batch": 128,
    "learning_rate": 1e-3,
    "later_rate": 0.1,
    "sampler_steps": 20,
}
_PAPER = {"decoder_scale": 0.1, "occlusion": 0.0, "learning_rate": 1e-3, "decay": False}
_PAPER_PLANE = _PAPER | {
    "encoder_hidden": (8, 8),
    "decoder_hidden": (16, 16),
    "activation": "relu",
    "flow_steps": 32,
    "pretraining": 1 / 30,
    "compatibility_weight": 1e-5,
    "draws": 16,
    "batch": 1000,
    "sampler": "langevin_z",
    "sampler_steps": 100,
    "step_size": 3e-4,
}
_PAPER_IMAGES = _PAPER | {
    "latent": 100,
    "flow_steps": 4,
    "reflections": 8,
    "pretraining": 0.9,
    "kl_weight": 50.0,
    "form": "probe_x",
    "batch": 100,
    "sampler": "langevin_x",
    "sampler_steps": 200,
    "step_size": 1e-3,
}
_ADVERSARIAL = {"learning_rate": 3e-4, "sampler": "gibbs"}
_BASELINES: dict[str, dict[str, Any]] = {
    "vae": {"sampler_steps": 0, "start": "mixture"},
    "dae": {
        "sampler": DAE.default_sampler.method,
        "sampler_steps": DAE.default_sampler.steps,
        "start": "mixture",
    },
    "bigan": _ADVERSARIAL | {"sampler_steps": 0},
    "gibbsnet": _ADVERSARIAL | {"sampler_steps": default(GibbsNet, "chain_steps")},
}


def settings_for(kind: str, values: np.ndarray, preset: str) -> dict[str, Any]:
    """The settings of this kind of model, for rows like these."""
    shape = values.shape[1:]
    settings: dict[str, Any] = {"preset": preset}
    if is_images(values):
        settings |= _IMAGES
        if preset == "paper":
            if shape not in PAPER_NETWORKS:
                raise InputError(f"the paper has no networks for images of shape {shape}")
            settings |= _PAPER_IMAGES | {"network": PAPER_NETWORKS[shape]}
            settings |= {"kl_weight": 0.5} if shape[-1] == 3 else {}
    elif preset == "paper":
        settings |= _PAPER_PLANE
    else:
        if (size := math.prod(shape)) != 2:
            hidden = (int(np.clip(16 * size, 64, 256)),) * 2
            settings |= _TABLE | {"latent": min(size, 32)}
            settings |= {"encoder_hidden": hidden, "decoder_hidden": hidden}
        if len(shape) == 1 and kind not in ADVERSARIES:
            components = _affordable_components(*values.shape)
            suits = size <= _MOST_WIDE_COLUMNS and components > 1
            if preset == "wide" or (preset == "default" and suits):
                settings |= _WIDE | {"decoder_components": max(components, 1)}
    if preset == "wide" and "decoder_components" not in settings:
        raise InputError("the wide preset is for tables, and for cygen, vae and dae")
    return settings | _BASELINES.get(kind, {})


def is_images(values: np.ndarray) -> bool:
    """Whether rows are (height, width, 1 or 3) with pixels in [0, 1]. Anything else is a table."""
    shaped = values.ndim == 4 and values.shape[-1] in (1, 3)
    return shaped and values.min() >= 0 and values.max() <= 1


def _affordable_components(rows: int, columns: int) -> int:
    """With more, a component could settle on a single row and give it away."""
    rows_per_code = rows * _ENCODER_SCALE**columns  # Each column tells 1 / scale values apart.
    return min(_MOST_COMPONENTS, int(rows_per_code / _ROWS_PER_COMPONENT))
