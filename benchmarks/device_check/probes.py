"""The calculations that TF32, with its ten bits of mantissa, is most likely to spoil."""

from typing import Any

import numpy as np
from keras import ops

import cyclekeras as ck
from cyclekeras.backend import Tensor

_ROWS = 256


def term_gradient(model: Any, term: str, batch: Any) -> np.ndarray:
    """The gradient of one loss term with respect to all the weights, as one vector."""

    def gradients(batch: Any) -> list[Tensor]:
        def objective() -> tuple[Tensor, Tensor]:
            data, _ = model.split_sample_weight(batch)
            value = ops.mean(model.loss_terms(data, ck.backend.as_seed(0), False)[term])
            return value, value

        return model.engine.differentiate(objective)[1]

    parts = ck.backend.compiled(gradients, model)(batch)
    return np.concatenate([ops.convert_to_numpy(part).ravel() for part in parts])


def flow_inverse(like: Any) -> tuple[np.ndarray, np.ndarray]:
    """Noise, and what the inverse makes of its image, for a flow with the sizes of this one.

    A briefly trained flow is nearly a Gaussian, and easy to invert. This one is bent.
    """
    rng = np.random.default_rng(0)
    layer = ck.layers.SylvesterFlow(None, like.event_shape[0], like.steps, like.reflections)
    layer.build((None, 4))
    layer.head.kernel.assign(0.3 * rng.normal(size=layer.head.kernel.shape))
    x, noise = (rng.normal(size=(_ROWS, n)).astype("float32") for n in (4, like.event_shape[0]))

    def there_and_back(x: Tensor, noise: Tensor) -> Tensor:
        flow = layer(x)
        return flow.inverse(flow.forward(noise)[0])

    return noise, ops.convert_to_numpy(ck.backend.compiled(there_and_back, layer)(x, noise))
