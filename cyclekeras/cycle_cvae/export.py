"""The serving signatures of CycleCVAE and CycleBase."""

from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Tensor
from cyclekeras.backend.row_seeds import row_seeds
from cyclekeras.serving.endpoint import SEEDS, Endpoint


def endpoints(model: Any) -> dict[str, Endpoint]:
    y_shape = model.y_given_x.event_shape
    labels = keras.KerasTensor((None, *y_shape[:-1]), "int32")
    y = labels if model.has_labels else keras.KerasTensor((None, *y_shape))
    ranges = {"y": range(y_shape[-1])} if model.has_labels else {}

    def infer(x: Tensor) -> dict[str, Tensor]:
        mean = model.call(x)
        return (
            {"y": ops.argmax(mean, -1), "probabilities": mean} if model.has_labels else {"y": mean}
        )

    def sample(y: Tensor, seed: Tensor) -> dict[str, Tensor]:
        seeds = row_seeds(seed, model._one_form(y))
        return {"x": model._restore(model._draw(y, seeds, False), model.x_scaling)}

    def decode(y: Tensor, z: Tensor) -> dict[str, Tensor]:
        return {"x": model._restore(model._decode(y, z), model.x_scaling)}

    x = keras.KerasTensor((None, *model.decoder.event_shape))
    found = {
        "infer": Endpoint(infer, {"x": x}),
        "sample": Endpoint(sample, {"y": y, "seed": SEEDS}, ranges=ranges),
    }
    if "encoder" in model.parts:
        z = keras.KerasTensor((None, *model.encoder.event_shape))
        found["encode"] = Endpoint(lambda x: {"z": model._encode(x)}, {"x": x})
        found["decode"] = Endpoint(decode, {"y": y, "z": z}, ranges=ranges)
    return found
