"""A compiled CycleCVAE or CycleBase for two arrays, from a few settings."""

import dataclasses
import math
from typing import Any, Self

import keras
import numpy as np

from cyclekeras.backend.config import default
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.bernoulli import Bernoulli
from cyclekeras.conditionals.categorical import Categorical
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.gaussian import Gaussian
from cyclekeras.cycle_cvae.model import BATCH_SIZE, CycleBase, CycleCVAE
from cyclekeras.cycle_cvae.picture_networks import summariser, translator
from cyclekeras.cycle_cvae.starts import START_STEPS, STARTS
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array
from cyclekeras.io.frames import as_table
from cyclekeras.training.schedule import Schedule

# Beyond this ratio of a column's mean to its spread, float32 keeps under a hundred levels.
_LARGEST_OFFSET = 1e5
_SIZES = ("width", "depth", "batch_size", "steps_per_execution", "starts", "start_steps")
_PAIR_WEIGHT = 5.0
_PIXEL_SCALE = 0.1
_SEEN = 1000  # The pictures of each side from which the networks' start is worked out.
_SCALE = 0.3
# Such networks cannot carry the content in z, so z need not wait.
_PICTURES: dict[str, Any] = {
    "network": "local",
    "width": 16,
    "latent_start": 0.0,
    "learning_rate": 0.005,
    "batch_size": 32,
    "starts": 1,
}


@dataclasses.dataclass(frozen=True)
class CyclePreset:
    """Small networks. The likelihoods and the scaling follow from the data; see also `for_data`.

    Attributes:
        latent_size: The size of z. 0 gives CycleBase.
        y_kind: How a file of y is read: "labels", "values", or "auto" to tell from its content.
        marginal_weight: None is 5 for labels and 100 for values, whose term is far smaller.
        network: "dense", or "local" between two kinds of picture.
        pair_weight: Above 0 for a model that is to learn from pairs too.
        starts: How many starts the command chooses between, each of `start_steps` steps at most.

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
    network: str = "dense"
    pair_weight: float = default(CycleCVAE, "pair_weight")
    starts: int = STARTS
    start_steps: int = START_STEPS

    def __post_init__(self) -> None:
        if self.network not in ("dense", "local"):
            raise InputError("network must be dense or local")
        for name in (*_SIZES, "learning_rate"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be positive")
        for name in ("latent_size", "kl_weight", "marginal_weight", "pair_weight"):
            value = getattr(self, name) or 0
            if not isinstance(value, int | float) or not value >= 0:
                raise InputError(f"{name} must be a number, 0 or more")

    @classmethod
    def for_data(cls, x: Any, y: Any, paired: bool = False) -> Self:
        """The settings for two sides as `build` takes them, and for a few pairs beside them."""
        settings: dict[str, Any] = {"pair_weight": _PAIR_WEIGHT * paired}
        if isinstance(y, Array) and _are_pictures(x := as_table(x), y):
            # The cycles grow with the number of pixels, and a distance with its root.
            pixels = math.prod(x.values.shape[1:3])
            settings |= _PICTURES | {"kl_weight": pixels / 10}
            settings["marginal_weight"] = float(round(80 * math.sqrt(pixels)))
        return cls(**settings)

    def build(self, x: Any, y: Any, seed: int = 0) -> CycleCVAE:
        """The compiled model. `y` is an `Array` or a DataFrame of values, or the classes' names."""
        x, y = as_table(x), as_table(y) if hasattr(y, "columns") else y
        y = y if isinstance(y, Array) else list(dict.fromkeys(np.ravel([*y]).tolist()))
        if not isinstance(y, Array) and len(y) < 2:
            raise InputError("y needs at least two different labels")
        keras.utils.set_random_seed(seed)
        x_scaling, y_scaling = _scaling(x, "x"), _scaling(y, "y") if isinstance(y, Array) else None
        local = self.network == "local"
        conditionals = self._local_conditionals if local else self._dense_conditionals
        y_given_x, decoder = conditionals(x, y, x_scaling, y_scaling)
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
            "pair_weight": self.pair_weight,
            "seed": seed,
        }
        model: CycleCVAE
        if self.latent_size:
            reader = (
                summariser(x.values.shape[1:], self.width)
                if local
                else keras.Sequential(self._reader(x, x_scaling))
            )
            encoder = Gaussian(reader, self.latent_size)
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
        # On a CPU, XLA slows convolutions.
        model.compile(
            optimizer,
            jit_compile="auto" if local else True,
            steps_per_execution=self.steps_per_execution,
        )
        return model

    def _dense_conditionals(
        self, x: Array, y: Any, x_scaling: ColumnScaling | None, y_scaling: ColumnScaling | None
    ) -> tuple[Conditional, Conditional]:
        reader = self._reader(x, x_scaling)
        y_given_x: Conditional
        if not isinstance(y, Array):
            y_given_x = Categorical(keras.Sequential(reader), len(y))
        elif y_scaling is None and not np.isin(y.values, (0, 1)).all():
            # The mode of a Bernoulli would lose the grey levels.
            y_given_x = Gaussian(_ending_in(reader, y, "sigmoid"), scale=_SCALE)
        else:
            y_given_x = _likelihood(_ending_in(reader, y), y_scaling, scale=_SCALE)
        network = _ending_in(self._hidden(), x)
        return y_given_x, _likelihood(network, x_scaling, scale=_SCALE, learn_scale=True)

    def _local_conditionals(
        self, x: Array, y: Any, x_scaling: ColumnScaling | None, y_scaling: ColumnScaling | None
    ) -> tuple[Conditional, Conditional]:
        if not (isinstance(y, Array) and _are_pictures(x, y)) or self.depth < 2:
            raise InputError("the local network needs pictures on both sides, and a depth above 1")

        xs, ys = (
            scaling.standardize(rows) if scaling else rows
            for rows, scaling in ((x.values[:_SEEN], x_scaling), (y.values[:_SEEN], y_scaling))
        )
        to_y = translator(xs, ys, self.width, self.depth, y_scaling is None)
        to_x = translator(ys, xs, self.width, self.depth, x_scaling is None, self.latent_size)
        # The way to y is the stricter, or y would learn to hide what z should carry.
        return (
            Gaussian(to_y, scale=(_SCALE if y_scaling else _PIXEL_SCALE) / 2),
            Gaussian(to_x, scale=_SCALE if x_scaling else _PIXEL_SCALE),
        )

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


DIGIT_TILES = CyclePreset(width=50, latent_size=1, learning_rate=6e-3, batch_size=90, starts=1)
DIGIT_TILES_STEPS = 4000


def _ending_in(
    hidden: list[keras.Layer], data: Array, activation: str | None = None
) -> keras.Model:
    shape = data.values.shape[1:]
    head = [keras.layers.Dense(int(np.prod(shape)), activation), keras.layers.Reshape(shape)]
    return keras.Sequential([*hidden, *head])


def _likelihood(network: keras.Model, scaling: ColumnScaling | None, **spread: Any) -> Conditional:
    return Bernoulli(network) if scaling is None else Gaussian(network, **spread)


def _are_pictures(*sides: Array) -> bool:
    """With an axis of 1 or 3 channels, or without one but with pixels in [0, 1]."""
    return all(
        (x.ndim == 4 and x.shape[-1] in (1, 3)) or (x.ndim == 3 and _in_unit_range(x))
        for x in (side.values for side in sides)
    )


def _in_unit_range(values: np.ndarray) -> bool:
    return values.min() >= 0 and values.max() <= 1


def _scaling(data: Array, name: str) -> ColumnScaling | None:
    """None for pictures in [0, 1] and for nameless flags, which are Bernoulli as they are."""
    values = data.values
    pictures = values.ndim > 2 and _in_unit_range(values)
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
