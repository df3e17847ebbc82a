"""Settings for CyGen and its baselines, and the models that they describe."""

import dataclasses
import math
from typing import Any, Self

import keras
import numpy as np

from cyclekeras.backend.config import default
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.gaussian import Gaussian
from cyclekeras.conditionals.gaussian_mixture import GaussianMixture
from cyclekeras.cygen import defaults, networks
from cyclekeras.cygen.base import DECODER_SLOWDOWN, PRETRAINING, LatentModel
from cyclekeras.cygen.baselines.adversarial import BiGAN, GibbsNet
from cyclekeras.cygen.baselines.dae import DAE
from cyclekeras.cygen.baselines.vae import VAE
from cyclekeras.cygen.defaults import ADVERSARIES, PAPER_NETWORKS, is_images
from cyclekeras.cygen.flow.layer import SylvesterFlow
from cyclekeras.cygen.inputs import class_name
from cyclekeras.cygen.mixture import FEWEST_ROWS
from cyclekeras.cygen.model import CyGen
from cyclekeras.cygen.objectives.compatibility import FORMS
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import Array
from cyclekeras.io.frames import as_table
from cyclekeras.samplers import Sampler
from cyclekeras.training import Schedule

MODELS: dict[str, type[LatentModel]] = {
    "cygen": CyGen,
    "vae": VAE,
    "dae": DAE,
    "bigan": BiGAN,
    "gibbsnet": GibbsNet,
}
_CHOICES = {
    "preset": ("default", "wide", "flow", "paper"),
    "network": ("dense", "conv", *PAPER_NETWORKS.values()),
    "activation": ("relu", "silu", "tanh"),
    "form": FORMS,
    "precision": ("float32", "mixed_bfloat16"),
}
_SIZES = ("width", "latent", "reflections", "draws", "batch", "components")
_POSITIVE = (*_SIZES, "decoder_scale", "learning_rate")


@dataclasses.dataclass(frozen=True)
class LatentPreset:
    """Every setting of a run. `for_data` gives the defaults, and docs/cygen.md their meaning.

    Example:
        >>> x, _ = ck.data.pinwheel(100)
        >>> preset = ck.models.LatentPreset.for_data("vae", x)
        >>> preset.build("vae", x).latent_size
        2
    """

    preset: str = "default"
    label: str = ""
    conditional: bool = False

    network: str = "dense"
    encoder_hidden: tuple[int, ...] = (64, 64)
    decoder_hidden: tuple[int, ...] = (64, 64)
    activation: str = "silu"
    width: int = 32
    latent: int = default(SylvesterFlow, "units")
    flow_steps: int = 2
    reflections: int = default(SylvesterFlow, "reflections")
    encoder_scale: float = 0.0
    decoder_components: int = 0
    decoder_scale: float = 0.05

    pretraining: float = PRETRAINING
    kl_weight: float = default(LatentModel, "kl_weight")
    occlusion: float = default(LatentModel, "occlusion")
    compatibility_weight: float = default(CyGen, "compatibility_weight")
    form: str = default(CyGen, "form")
    draws: int = default(CyGen, "draws")
    keep_kl: bool = default(CyGen, "keep_kl")

    batch: int = 256
    learning_rate: float = 3e-3
    later_rate: float = 1.0
    decay: bool = True
    precision: str = "float32"

    components: int = default(LatentModel, "components")
    sampler: str = CyGen.default_sampler.method
    sampler_steps: int = CyGen.default_sampler.steps
    step_size: float = CyGen.default_sampler.step_size
    start: str = CyGen.default_sampler.start

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}")
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise InputError(f"{name} must be finite and not negative")
            if name in _POSITIVE and not value:
                raise InputError(f"{name} must be positive")
        widths = (*self.encoder_hidden, *self.decoder_hidden)
        if not all(isinstance(width, int) and width > 0 for width in widths):
            raise InputError("the hidden widths must be positive whole numbers")
        if self.pretraining >= 1:
            raise InputError("pretraining is a share of the run, and must be below 1")
        self.as_sampler()

    @classmethod
    def for_data(cls, kind: str, values: Any, preset: str = preset) -> Self:
        """The settings of a model in `MODELS` for data like this. Baselines get CyGen's."""
        return cls(**defaults.settings_for(kind, as_table(values).values, preset))

    def as_sampler(self) -> Sampler:
        return Sampler(self.sampler, self.sampler_steps, self.step_size, self.start)

    def build(self, kind: str, data: Any, seed: int = 0) -> LatentModel:
        """A built and compiled model for an `Array`, a DataFrame or plain rows."""
        data = as_table(data)
        keras.utils.set_random_seed(seed)
        earlier_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.precision)
        try:
            model = self._model(kind, data, seed)
            model.build((None, *data.values.shape[1:]))
        finally:
            keras.config.set_dtype_policy(earlier_policy)
        momentum = 0.5 if kind in ADVERSARIES else 0.9
        jit_compile = model.gains_from_xla or "auto"
        model.compile(keras.optimizers.Adam(self.learning_rate, momentum), jit_compile=jit_compile)
        return model

    def _model(self, kind: str, data: Array, seed: int) -> LatentModel:
        model_class, shape, images = MODELS[kind], data.values.shape[1:], is_images(data.values)
        classes = self._classes(kind, data)
        if self.occlusion and not images:
            raise InputError("occlusion is for images only")
        as_given = images or self.preset == "paper"
        scaling = None if as_given else ColumnScaling.from_values(data.values, data.columns)
        options: dict[str, Any] = {}
        if kind in ADVERSARIES:
            wide = dataclasses.replace(self, encoder_hidden=(128,))
            trunk = wide._encoder_network(shape)
            options["discriminator"] = networks.pair_discriminator(trunk, self.latent, 128)
        else:
            warm_up = 0.2 * (self.pretraining or PRETRAINING)
            # An encoder of fixed scale cannot collapse, so its KL term needs no warm-up.
            first = self.kl_weight if self._has_fixed_encoder_scale else 0
            options["kl_weight"] = Schedule([(0, first), (warm_up, self.kl_weight)])
            options |= {"draws": self.draws, "occlusion": self.occlusion}
        if model_class in (CyGen, DAE):
            options["pretraining"] = self.pretraining
        if issubclass(model_class, CyGen):
            options |= {"compatibility_weight": self.compatibility_weight, "form": self.form}
            options["keep_kl"] = self.keep_kl
        changes_objective = "pretraining" in options and not options.get("keep_kl")
        return model_class(
            self._encoder(shape),
            self._decoder(kind, shape, len(classes or [])),
            scaling=scaling,
            classes=classes,
            sampler=self.as_sampler(),
            components=self.components,
            noisy_samples=not images,
            rates=self._rates(self.pretraining * changes_objective, "discriminator" in options),
            clip_norm=100.0,
            seed=seed,
            name=kind,
            **options,
        )

    def _classes(self, kind: str, data: Array) -> list[str] | None:
        if not self.conditional:
            return None
        if kind in ADVERSARIES:
            raise InputError("only cygen, vae and dae can be class-conditional")
        if data.labels is None:
            raise InputError("a conditional model needs labels; name a column with --set label=")
        names, counts = np.unique(list(map(class_name, data.labels)), return_counts=True)
        if counts.min() < FEWEST_ROWS:
            raise InputError(
                f"class {str(names[counts.argmin()])!r} has {counts.min()} training rows, "
                f"but each class needs {FEWEST_ROWS}"
            )
        return names.tolist()

    def _rates(self, pretraining: float, adversarial: bool) -> dict[str, Schedule]:
        end = 0.01 if self.decay else 1.0

        def rate(later: float) -> Schedule:
            if not pretraining:
                return Schedule([(0.3, 1), (1, end)])
            # Adam's moments are stale when the objective changes, so the rate starts again from 0.
            restarted = pretraining + 0.05 * (1 - pretraining)
            first = [(0.3 * pretraining, 1), (pretraining, max(end, 0.1)), (pretraining, 0)]
            return Schedule([*first, (restarted, later), (1, later * end)])

        rates = {
            "encoder": rate(self.later_rate),
            "decoder": rate(self.later_rate * DECODER_SLOWDOWN),
        }
        return rates | ({"discriminator": rate(1)} if adversarial else {})

    def _encoder(self, shape: networks.RowShape) -> Conditional:
        network = self._encoder_network(shape)
        if not self.flow_steps:
            return Gaussian(network, self.latent, self.encoder_scale or None)
        return SylvesterFlow(network, self.latent, self.flow_steps, self.reflections)

    @property
    def _has_fixed_encoder_scale(self) -> bool:
        return bool(self.encoder_scale and not self.flow_steps)

    def _decoder(self, kind: str, shape: networks.RowShape, classes: int) -> Conditional:
        size = self.latent + classes
        if not self.decoder_components:
            return Gaussian(self._decoder_network(shape, size), scale=self.decoder_scale)
        if len(shape) != 1 or kind in ADVERSARIES:
            raise InputError("decoder_components is for tables, and for cygen, vae and dae")
        network = networks.bounded_features(size, self.decoder_hidden, self.activation)
        return GaussianMixture(network, shape[0], self.decoder_components, self.decoder_scale)

    def _encoder_network(self, shape: networks.RowShape) -> keras.Model:
        if self.network == "dense":
            return networks.dense_encoder(shape, self.encoder_hidden, self.activation)
        if self.network == "conv" and len(shape) == 3:
            return networks.conv_encoder(shape, self.width)
        if PAPER_NETWORKS.get(shape) != self.network:
            raise InputError(f"the {self.network} network does not take rows of shape {shape}")
        return networks.gated_encoder() if self.network == "gated" else networks.svhn_encoder()

    def _decoder_network(self, shape: networks.RowShape, size: int) -> keras.Model:
        if self.network == "dense":
            return networks.dense_decoder(size, shape, self.decoder_hidden, self.activation)
        if self.network == "conv":
            return networks.conv_decoder(size, shape, self.width)
        return (networks.gated_decoder if self.network == "gated" else networks.svhn_decoder)(size)
