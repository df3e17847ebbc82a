"""The serving signatures of CyGen and its baselines."""

from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.backend.row_seeds import row_seeds
from cyclekeras.cygen.density import DRAWS
from cyclekeras.serving.endpoint import SEEDS, Endpoint, traced_once

_SERVED_COUNTS = range(1, 1_000_001)
_NUMBER, _NUMBERS = keras.KerasTensor((), "int32"), keras.KerasTensor((None,), "int32")


def endpoints(model: Any) -> dict[str, Endpoint]:
    model.require_start()
    restore = model.scaling.invert if model.scaling else ops.copy

    def sample(label: Tensor, seed: Tensor) -> dict[str, Tensor]:
        return {"x": restore(model._sample(label, row_seeds(seed, label), model.sampler).x)}

    def draw_codes(x: Tensor, seed: Tensor) -> dict[str, Tensor]:
        return {"z": model._draw_codes(model._scaled(x), row_seeds(seed, x))}

    def decode(z: Tensor, label: Tensor = None) -> dict[str, Tensor]:
        return {"x": restore(model._decode(z, label))}

    def log_density(x: Tensor, label: Tensor = None) -> dict[str, Tensor]:
        return {"log_density": model._log_density(model._scaled(x), label, 0, DRAWS)}

    label = {"label": _NUMBERS} if model.classes else {}
    x, z = (keras.KerasTensor((None, *s)) for s in (model.row_shape, (model.latent_size,)))
    ranges = {"label": range(len(model.classes or ()))}
    by_label = Endpoint(sample, {"label": _NUMBERS, "seed": SEEDS}, ranges=ranges)
    found = {
        "sample": by_label if model.classes else _without_labels(by_label),
        "encode": Endpoint(lambda x: {"z": model.call(x)}, {"x": x}),
        "decode": Endpoint(decode, {"z": z, **label}, ranges=ranges),
        "draw_codes": Endpoint(draw_codes, {"x": x, "seed": SEEDS}),
    }
    if model.mixture.describes(model.encoder):
        found["log_density"] = Endpoint(log_density, {"x": x, **label}, ranges=ranges)
    return found


def _without_labels(by_label: Endpoint) -> Endpoint:
    """`count` samples from one seed or, as a batch, one sample from each seed."""
    sample = traced_once(by_label.function, by_label.inputs)
    return Endpoint(
        lambda count, seed: sample(ops.zeros((count,), "int32"), seed),
        {"count": _NUMBER, "seed": _NUMBER},
        Endpoint(lambda seed: sample(ops.zeros_like(seed), seed), {"seed": _NUMBERS}),
        ranges={"count": _SERVED_COUNTS},
    )
