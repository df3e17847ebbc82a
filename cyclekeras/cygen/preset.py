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
from cyclekeras.cygen import networks
from cyclekeras.cygen.base import DECODER_SLOWDOWN, PRETRAINING, LatentModel
from cyclekeras.cygen.baselines.adversarial import BiGAN, GibbsNet
from cyclekeras.cygen.baselines.dae import DAE
from cyclekeras.cygen.baselines.vae import VAE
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
_ADVERSARIES = ("bigan", "gibbsnet")
_PAPER_NETWORKS: dict[networks.RowShape, str] = {(28, 28, 1): "gated", (32, 32, 3): "svhn"}
_CHOICES = {
    "preset": ("default", "paper"),
    "network": ("dense", "conv", *_PAPER_NETWORKS.values()),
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
    decoder_scale: float = 0.05

    pretraining: float = PRETRAINING
    kl_weight: float = default(LatentModel, "kl_weight")
    occlusion: float = default(LatentModel, "occlusion")
    compatibility_weight: float = default(CyGen, "compatibility_weight")
    form: str = default(CyGen, "form")
    draws: int = default(CyGen, "draws")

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
        values = as_table(values).values
        shape = values.shape[1:]
        settings: dict[str, Any] = {"preset": preset}
        if is_images(values):
            settings |= _IMAGES
            if preset == "paper":
                if shape not in _PAPER_NETWORKS:
                    raise InputError(f"the paper has no networks for images of shape {shape}")
                settings |= _PAPER_IMAGES | {"network": _PAPER_NETWORKS[shape]}
                settings |= {"kl_weight": 0.5} if shape[-1] == 3 else {}
        elif preset == "paper":
            settings |= _PAPER_PLANE
        elif (size := math.prod(shape)) != 2:
            hidden = (int(np.clip(16 * size, 64, 256)),) * 2
            settings |= _TABLE | {"latent": min(size, 32)}
            settings |= {"encoder_hidden": hidden, "decoder_hidden": hidden}
        return cls(**settings | _BASELINES.get(kind, {}))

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
        momentum = 0.5 if kind in _ADVERSARIES else 0.9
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
        if kind in _ADVERSARIES:
            wide = dataclasses.replace(self, encoder_hidden=(128,))
            trunk = wide._encoder_network(shape)
            options["discriminator"] = networks.pair_discriminator(trunk, self.latent, 128)
        else:
            warm_up = 0.2 * (self.pretraining or PRETRAINING)
            options["kl_weight"] = Schedule([(0, 0), (warm_up, self.kl_weight)])
            options |= {"draws": self.draws, "occlusion": self.occlusion}
        if model_class in (CyGen, DAE):
            options["pretraining"] = self.pretraining
        if issubclass(model_class, CyGen):
            options |= {"compatibility_weight": self.compatibility_weight, "form": self.form}
        return model_class(
            self._encoder(shape),
            Gaussian(self._decoder_network(shape, len(classes or [])), scale=self.decoder_scale),
            scaling=scaling,
            classes=classes,
            sampler=self.as_sampler(),
            components=self.components,
            noisy_samples=not images,
            rates=self._rates(options.get("pretraining", 0), "discriminator" in options),
            clip_norm=100.0,
            seed=seed,
            name=kind,
            **options,
        )

    def _classes(self, kind: str, data: Array) -> list[str] | None:
        if not self.conditional:
            return None
        if kind in _ADVERSARIES:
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
            return Gaussian(network, self.latent)
        return SylvesterFlow(network, self.latent, self.flow_steps, self.reflections)

    def _encoder_network(self, shape: networks.RowShape) -> keras.Model:
        if self.network == "dense":
            return networks.dense_encoder(shape, self.encoder_hidden, self.activation)
        if self.network == "conv" and len(shape) == 3:
            return networks.conv_encoder(shape, self.width)
        if _PAPER_NETWORKS.get(shape) != self.network:
            raise InputError(f"the {self.network} network does not take rows of shape {shape}")
        return networks.gated_encoder() if self.network == "gated" else networks.svhn_encoder()

    def _decoder_network(self, shape: networks.RowShape, classes: int) -> keras.Model:
        size = self.latent + classes
        if self.network == "dense":
            return networks.dense_decoder(size, shape, self.decoder_hidden, self.activation)
        if self.network == "conv":
            return networks.conv_decoder(size, shape, self.width)
        return (networks.gated_decoder if self.network == "gated" else networks.svhn_decoder)(size)


def is_images(values: np.ndarray) -> bool:
    """Whether rows are (height, width, 1 or 3) with pixels in [0, 1]. Anything else is a table."""
    shaped = values.ndim == 4 and values.shape[-1] in (1, 3)
    return shaped and values.min() >= 0 and values.max() <= 1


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
    "vae": {"sampler_steps": 0},
    "dae": {"sampler": DAE.default_sampler.method, "sampler_steps": DAE.default_sampler.steps},
    "bigan": _ADVERSARIAL | {"sampler_steps": 0},
    "gibbsnet": _ADVERSARIAL | {"sampler_steps": default(GibbsNet, "chain_steps")},
}
