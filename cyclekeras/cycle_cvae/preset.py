"""A compiled CycleCVAE or CycleBase for two arrays, from a few settings."""

import dataclasses
from typing import Any

import keras
import numpy as np

from cyclekeras.backend.config import default
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.bernoulli import Bernoulli
from cyclekeras.conditionals.categorical import Categorical
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.gaussian import Gaussian
from cyclekeras.cycle_cvae.model import BATCH_SIZE, CycleBase, CycleCVAE
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array
from cyclekeras.io.frames import as_table
from cyclekeras.training.schedule import Schedule

# Beyond this ratio of a column's mean to its spread, float32 keeps under a hundred levels.
_LARGEST_OFFSET = 1e5


@dataclasses.dataclass(frozen=True)
class CyclePreset:
    """Small tanh networks. The likelihoods and the scaling follow from the data.

    Attributes:
        latent_size: The size of z. 0 gives CycleBase.
        y_kind: How a file of y is read: "labels", "values", or "auto" to tell from its content.
        marginal_weight: None is 5 for labels and 100 for values, whose term is far smaller.

    Example:
        >>> x, _ = ck.data.pinwheel(100)
        >>> ck.models.CyclePreset(width=8).build(x, ["oak", "elm"]).class_names
        ['oak', 'elm']
    """

    width: int = 128
    depth: int = 2
    latent_size: int = 4
    learned_prior: bool = False
    kl_weight: float = default(CycleCVAE, "kl_weight")
    latent_start: float = default(CycleCVAE, "latent_start")
    marginal_weight: float | None = None
    learning_rate: float = 3e-3
    batch_size: int = BATCH_SIZE
    steps_per_execution: int = 10
    y_kind: str = "auto"

    def __post_init__(self) -> None:
        for name in ("width", "depth", "learning_rate", "batch_size", "steps_per_execution"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be positive")
        for name in ("latent_size", "kl_weight", "marginal_weight"):
            value = getattr(self, name) or 0
            if not isinstance(value, int | float) or not value >= 0:
                raise InputError(f"{name} must be a number, 0 or more")

    def build(self, x: Any, y: Any, seed: int = 0) -> CycleCVAE:
        """The compiled model. `y` is an `Array` or a DataFrame of values, or the classes' names."""
        x, y = as_table(x), as_table(y) if hasattr(y, "columns") else y
        y = y if isinstance(y, Array) else list(dict.fromkeys(np.ravel([*y]).tolist()))
        keras.utils.set_random_seed(seed)
        x_scaling, y_scaling = _scaling(x, "x"), None
        y_given_x: Conditional
        if isinstance(y, Array):
            y_scaling = _scaling(y, "y")
            y_given_x = self._likelihood(self._reader(x, x_scaling), y, y_scaling, scale=0.3)
        elif len(y) < 2:
            raise InputError("y needs at least two different labels")
        else:
            y_given_x = Categorical(keras.Sequential(self._reader(x, x_scaling)), len(y))
        decoder = self._likelihood(self._hidden(), x, x_scaling, scale=0.3, learn_scale=True)
        default_weight = (
            100.0 if isinstance(y_given_x, Gaussian) else default(CycleCVAE, "marginal_weight")
        )
        weight = default_weight if self.marginal_weight is None else self.marginal_weight
        # Gently at first: large steps scatter the groups while they form.
        decay = Schedule([(0.2, 0.5), (0.3, 1.0), (1.0, 0.0)])
        shared: dict[str, Any] = {
            "marginal_weight": weight,
            "x_scaling": x_scaling,
            "y_scaling": y_scaling,
            "class_names": None if isinstance(y, Array) else y,
            "seed": seed,
        }
        model: CycleCVAE
        if self.latent_size:
            encoder = Gaussian(keras.Sequential(self._reader(x, x_scaling)), self.latent_size)
            prior = None
            if self.learned_prior:
                prior = Gaussian(keras.Sequential(self._hidden()), self.latent_size)
            model = CycleCVAE(
                y_given_x, decoder, encoder, prior, self.kl_weight, self.latent_start, **shared
            )
        else:
            model = CycleBase(y_given_x, decoder, **shared)
        model.rates = dict.fromkeys(model.parts, decay)
        model.build(x.values.shape)
        # The gradients shrink a hundredfold as the pixels sharpen; a short memory keeps up.
        optimizer = keras.optimizers.Adam(self.learning_rate, beta_2=0.99)
        model.compile(optimizer, jit_compile=True, steps_per_execution=self.steps_per_execution)
        return model

    def _hidden(self) -> list[keras.Layer]:
        dense = [keras.layers.Dense(self.width, "tanh") for _ in range(self.depth)]
        return [keras.layers.Flatten(dtype="float32"), *dense]

    def _reader(self, x: Array, scaling: ColumnScaling | None) -> list[keras.Layer]:
        """The hidden layers, on centred input: what all pictures share would saturate tanh."""
        flatten, *dense = self._hidden()
        if scaling is not None:
            return [flatten, *dense]
        mean = x.values.mean(axis=0).ravel()
        return [flatten, ColumnScaling(mean.tolist(), [1.0] * len(mean)), *dense]

    @staticmethod
    def _likelihood(
        hidden: list[keras.Layer], data: Array, scaling: ColumnScaling | None, **spread: Any
    ) -> Conditional:
        shape = data.values.shape[1:]
        head = [keras.layers.Dense(int(np.prod(shape))), keras.layers.Reshape(shape)]
        network = keras.Sequential([*hidden, *head])
        return Bernoulli(network) if scaling is None else Gaussian(network, **spread)


DIGIT_TILES = CyclePreset(width=50, latent_size=1, learning_rate=6e-3, batch_size=90)
DIGIT_TILES_STEPS = 4000


def _scaling(data: Array, name: str) -> ColumnScaling | None:
    """None for pictures in [0, 1] and for nameless flags, which are Bernoulli as they are."""
    values = data.values
    pictures = values.ndim > 2 and values.min() >= 0 and values.max() <= 1
    if pictures or (data.columns is None and np.isin(values, (0, 1)).all()):
        return None
    scaling = ColumnScaling.from_values(values, data.columns)
    for index, (offset, scale) in enumerate(zip(scaling.offset, scaling.scale, strict=True)):
        if 0 < scale < abs(offset) / _LARGEST_OFFSET:
            raise InputError(
                f"column {data.columns[index] if data.columns else index + 1} of {name} varies too "
                f"little around {offset:.0f} for 32-bit arithmetic; subtract that from it first"
            )
    return scaling
