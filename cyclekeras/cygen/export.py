"""The serving signatures of CyGen and its baselines."""

from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.backend.row_seeds import row_seeds
from cyclekeras.serving.endpoint import SEEDS, Endpoint

_SERVED_COUNTS = range(1, 1_000_001)


def endpoints(model: Any) -> dict[str, Endpoint]:
    restore = model.scaling.invert if model.scaling else ops.copy

    def sample(seed: Tensor, count: Tensor = None, label: Tensor = None) -> dict[str, Tensor]:
        label = ops.zeros((count,), "int32") if label is None else label
        return {"x": restore(model._sample(label, row_seeds(seed, label), model.sampler).x)}

    def draw_codes(x: Tensor, seed: Tensor) -> dict[str, Tensor]:
        return {"z": model._draw_codes(model._scaled(x), row_seeds(seed, x))}

    def decode(z: Tensor, label: Tensor = None) -> dict[str, Tensor]:
        return {"x": restore(model._decode(z, label))}

    number = keras.KerasTensor((), "int32")
    label = {"label": keras.KerasTensor((None,), "int32")} if model.classes else {}
    x, z = (keras.KerasTensor((None, *s)) for s in (model.row_shape, (model.latent_size,)))
    wanted = {**label, "seed": SEEDS} if label else {"count": number, "seed": number}
    ranges = {"count": _SERVED_COUNTS, "label": range(len(model.classes or ()))}
    return {
        "sample": Endpoint(sample, wanted, ranges=ranges),
        "encode": Endpoint(lambda x: {"z": model.call(x)}, {"x": x}),
        "decode": Endpoint(decode, {"z": z, **label}, ranges=ranges),
        "draw_codes": Endpoint(draw_codes, {"x": x, "seed": SEEDS}),
    }
