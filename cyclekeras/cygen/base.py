"""What CyGen and its baselines share: two conditionals, and the ways to use them."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, override

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Seed, Shape, Tensor, as_number
from cyclekeras.backend.batched_calls import in_chunks
from cyclekeras.backend.noise import draw, seeds_for
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen import export, inputs
from cyclekeras.cygen.flow.distribution import MOST_UNROLLED_STEPS
from cyclekeras.cygen.joint import Joint
from cyclekeras.cygen.mixture import LatentMixture
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs, optimistic_log_likelihood
from cyclekeras.cygen.terms import Batch, Terms, vae_terms
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import require_finite
from cyclekeras.io.frames import (
    LABEL_KEYS,
    Columns,
    by_name,
    column_names,
    like_input,
    numbered,
)
from cyclekeras.samplers import Sampler
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.training import Model, Schedule
from cyclekeras.training.arguments import fit_arguments, spec_of_x
from cyclekeras.training.callbacks.warm_up import ROUNDING
from cyclekeras.training.schedule import value_at

PRETRAINING = 0.5
DECODER_SLOWDOWN = 0.1
_VALUES_PER_CHUNK = 200_000
_LARGEST_CHUNK = 5_000
_NO_LABELS = "a class-conditional model needs a label for each row"


class LatentModel(Joint, Model):
    """An encoder q(z|x) and a decoder p(x|z), with a vector z. A subclass gives `own_terms`.

    `fit` takes x, or x and labels, in the data's own units. When it ends, it fits the mixture at
    which sampling starts. `predict` gives the same codes as `encode`.

    Args:
        kl_weight: The weight of a VAE's KL term: a number or a `Schedule`.
        draws: How many z to draw for each row.
        occlusion: For images, the mean share that is hidden from a VAE's encoder in training. The
            decoder still has to give the whole image.
        pretraining: The share of training that is spent as a VAE. Unless `rates` names the
            decoder, it learns at a tenth of the rate afterwards. A term is reported as 0 in the
            phase that lacks it, and evaluation uses the second phase.
        scaling: Brings the columns of a table to the unit scale, and samples back.
        classes: Makes the model class-conditional: the names of the classes, or their number. The
            decoder then gets z and the one-hot class. In a pipeline, labels are class indices.
        sampler: How `sample` draws by default.
        components: The largest size of the starting mixture, for each class.
        noisy_samples: Draw x from p(x|z). False gives the mean instead, as is usual for images.
    """

    default_sampler = Sampler()
    discriminator: keras.Layer | None = None

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        kl_weight: float | Schedule = 1.0,
        draws: int = 1,
        occlusion: float = 0.0,
        pretraining: float = 0.0,
        scaling: ColumnScaling | None = None,
        classes: Sequence[str] | int | None = None,
        sampler: Sampler | None = None,
        components: int = 64,
        noisy_samples: bool = True,
        **kwargs: Any,
    ) -> None:
        if draws < 1:
            raise ValueError(f"`draws` must be at least 1, not {draws}.")
        if not 0 <= pretraining < 1:
            raise ValueError(f"`pretraining` must be at least 0 and below 1, not {pretraining}.")
        super().__init__(autocast=False, **kwargs)
        self.encoder = encoder
        self.decoder = decoder
        self.kl_weight = kl_weight
        self.draws = draws
        self.occlusion = occlusion
        self.pretraining = pretraining
        self.scaling = scaling
        names = range(classes) if isinstance(classes, int) else classes
        self.classes = None if names is None else [str(name) for name in names]
        self.sampler = sampler or self.default_sampler
        self.components = components
        self.noisy_samples = noisy_samples
        if pretraining and "decoder" not in self.rates:
            self.rates["decoder"] = Schedule([(pretraining, 1), (pretraining, DECODER_SLOWDOWN)])
        self.is_pretraining = pretraining > 0
        # Switched off by callers whose stream of batches cannot be read a second time.
        self.fits_mixture_itself = True

    def own_terms(self, batch: Batch) -> Terms:
        """The loss terms after any pretraining."""
        raise NotImplementedError

    @override
    def loss_terms(self, data: Any, seed: Seed, training: bool) -> Terms:
        x, labels = self._unpack(data)
        batch = Batch(x, labels, *self.conditionals(labels, training), seed, training)
        as_vae = training and self.is_pretraining
        terms = vae_terms(batch, self.draws, self.occlusion) if as_vae else self.own_terms(batch)
        return {name: terms.get(name, 0.0) for name in self.term_names}

    @override
    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {"kl": value_at(self.kl_weight, progress)}

    @property
    def warm_up(self) -> float:
        return self.pretraining or super().warm_up

    @property
    def parts(self) -> Mapping[str, keras.Layer]:
        names = ("encoder", "decoder", "discriminator")
        return {name: part for name in names if (part := getattr(self, name)) is not None}

    @property
    def gains_from_xla(self) -> bool:
        """On a CPU, XLA repays its compile time for long flows only, and slows convolutions."""
        long_flow = getattr(self.encoder, "steps", 0) > MOST_UNROLLED_STEPS
        return long_flow and len(self.row_shape) == 1

    @override
    def build(self, input_shape: Shape | dict[str, Shape]) -> None:
        if isinstance(input_shape, Mapping):
            batch = {name: keras.KerasTensor(shape) for name, shape in input_shape.items()}
            self.columns = self.columns or self._named_columns(batch)
            input_shape = by_name(batch, self.columns, ops).shape
        self.row_shape = tuple(input_shape[1:])
        if not self.encoder.built:
            self.encoder.build((None, *self.row_shape))
        if len(self.encoder.event_shape) != 1:
            raise ValueError(f"z must be a vector, not of shape {self.encoder.event_shape}.")
        (self.latent_size,) = self.encoder.event_shape
        z_shape = (None, self.latent_size)
        if not self.decoder.built:
            self.decoder.build((z_shape, (None, len(self.classes))) if self.classes else z_shape)
        if tuple(self.decoder.event_shape) != self.row_shape:
            raise ValueError(
                f"The decoder gives rows of shape {self.decoder.event_shape}, but the data has "
                f"rows of shape {self.row_shape}."
            )
        if self.discriminator is not None:
            self.discriminator(
                [keras.KerasTensor((None, *self.row_shape)), keras.KerasTensor(z_shape)]
            )
        self.mixture = LatentMixture(self.latent_size, self.components, len(self.classes or [0]))

    def call(self, inputs: Tensor) -> Tensor:
        return self._encode(self._scaled(inputs))

    def as_functional(self) -> keras.Model:
        """x to z to x as a Functional model with the same layers, which `plot_model` can draw."""
        x = keras.Input(self.row_shape, name="x")
        z = self.encoder.centre(self.scaling(x) if self.scaling else x)
        if not self.classes:
            return keras.Model(x, [z, self.decoder.mean(z)])
        label = keras.Input((len(self.classes),), name="label")
        return keras.Model([x, label], [z, self.decoder.mean((z, label))])

    @override
    def make_train_function(self, force: bool = False) -> None:
        """Compiles the step of the present phase only, so that neither pays for the other."""
        was_pretraining = self.is_pretraining
        self.is_pretraining = as_number(self.progress) < self.pretraining - ROUNDING
        super().make_train_function(force or self.is_pretraining != was_pretraining)

    @override
    def fit(self, *args: Any, **kwargs: Any) -> Any:
        options = fit_arguments(args, kwargs)
        x, y, weights = options.get("x"), options.get("y"), options.get("sample_weight")
        if class_weight := options.pop("class_weight", None):
            by_class = inputs.class_weights(
                inputs.labels_within(x) if y is None else y, class_weight
            )
            options["sample_weight"] = weights = by_class * (
                1 if weights is None else np.ravel(weights)
            )
        elif not (self.classes or y is None or np.array_equal(options["x"], y)):
            raise InputError("the model would ignore y; to learn from labels, give it `classes`")
        history = super().fit(**options)
        if as_number(self.progress) < self.pretraining - ROUNDING:
            warnings.warn("Training ended while the model was still a VAE.", stacklevel=2)
        if self.fits_mixture_itself:
            self.fit_mixture(x, y, weights)
        return history

    def encode(self, x: Any, seed: int | None = None) -> Any:
        """A code for each row: the centre of q(z|x), or with a seed a draw from it."""
        scaled = self._standardized(rows := self._features(x))
        if seed is None:
            return like_input(self._in_chunks("_encode", scaled), x, "z")
        seeds = ops.convert_to_numpy(seeds_for(np.asarray(rows, "float32"), seed))
        return like_input(self._in_chunks("_draw_codes", scaled, seeds), x, "z")

    def decode(self, z: Any, given: Any = None) -> Any:
        """The mean of p(x|z) in the data's units. A conditional model needs the classes `given`."""
        codes = np.asarray(by_name(z, numbered("z", self.latent_size)), "float32")
        if codes.shape[1:] != (self.latent_size,):
            raise InputError(
                f"codes must have the shape (rows, {self.latent_size}), not {codes.shape}"
            )
        if self.classes and given is None:
            raise InputError("a class-conditional model needs the class of each code")
        labels = np.zeros(len(codes), "int32") if given is None else self.class_indices(given)
        x = self._restored(self._in_chunks("_decode", codes, labels))
        return like_input(x, z, "x", self._columns) if x.ndim == 2 else x

    def optimistic_log_likelihood(
        self, x: Any, labels: Any = None, draws: int = 16, seed: int = 0
    ) -> np.ndarray:
        """CyGen's objective for each scaled row. It is biased upwards: compare no models by it."""
        scaled, indices = self.scaled_rows(x, labels)
        return self._in_chunks("_estimate", scaled, indices, seed=seed, draws=draws)

    def scaled_rows(self, x: Any, labels: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Checked rows on the unit scale, reached in float64, and their class indices."""
        scaled = self._standardized(self._features(x))
        if not self.classes:
            return scaled, np.zeros(len(scaled), "int32")
        if (labels := inputs.labels_within(x) if labels is None else labels) is None:
            raise InputError(_NO_LABELS)
        return scaled, self.class_indices(labels)

    def class_indices(self, labels: Any) -> np.ndarray:
        """The place of each label among `classes`."""
        if not self.classes:
            raise InputError("the model was trained without classes, so none can be given")
        return inputs.class_indices(labels, self.classes)

    def conditionals(
        self, labels: Tensor, training: bool = False
    ) -> tuple[ConditionalFunction, ConditionalFunction]:
        """The decoder and encoder on the unit scale, for a batch with these class indices."""

        def decoder(z: Tensor) -> Distribution:
            if not self.classes:
                return self.decoder(z, training=training)
            # Several draws of a batch come stacked.
            repeated = ops.tile(labels, [ops.shape(z)[0] // ops.shape(labels)[0]])
            one_hot = ops.one_hot(repeated, len(self.classes), dtype="float32")
            return self.decoder((z, one_hot), training=training)

        return decoder, lambda x: self.encoder(x, training=training)

    @override
    def endpoints(self) -> dict[str, Endpoint]:
        return export.endpoints(self)

    @property
    def _columns(self) -> Columns:
        return self.columns or (self.scaling and self.scaling.columns)

    @override
    def _named_columns(self, x: Any) -> Columns:
        names = column_names(spec_of_x(x))
        if self.classes and names:
            names = [name for name in names if name not in LABEL_KEYS]
        return names and (self._columns or names)

    @override
    def _features(self, x: Any) -> Any:
        return by_name(x, self._columns) if inputs.in_memory(x) else x

    @override
    def _as_batch(self, x: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        if not inputs.in_memory(x):
            if getattr(spec_of_x(x), "dtype", None) == "string":
                raise InputError(
                    "expected rows of numbers, not strings; parse them in the pipeline"
                )
            return x, y, sample_weight
        scaled, indices = self.scaled_rows(x, y)
        if sample_weight is not None:
            return (
                {inputs.SCALED: scaled},
                indices,
                inputs.checked_weights(sample_weight, len(scaled)),
            )
        return {inputs.SCALED: scaled}, indices if self.classes else None, None

    @override
    def _begin_training(self, anew: bool) -> None:
        super()._begin_training(anew)
        if self.built and not self.mixture.is_tied:
            self.mixture.tie_to(self.encoder)

    def _unpack(self, data: Any) -> tuple[Tensor, Tensor]:
        """A batch's rows on the unit scale, and their class indices."""
        given, labels, _ = keras.utils.unpack_x_y_sample_weight(data)
        x = self._scaled(given)
        if not self.classes:
            return x, ops.zeros((ops.shape(x)[0],), "int32")
        if (labels := inputs.labels_within(given) if labels is None else labels) is None:
            raise InputError(_NO_LABELS)
        return x, ops.reshape(ops.cast(labels, "int32"), (-1,))

    def _scaled(self, x: Any) -> Tensor:
        if isinstance(x, Mapping) and inputs.SCALED in x:
            return ops.convert_to_tensor(x[inputs.SCALED])
        x = by_name(x, self._columns, ops)
        return self.scaling(x) if self.scaling else ops.cast(x, "float32")

    def _standardized(self, x: Any) -> np.ndarray:
        x = np.asarray(x)
        if x.dtype.kind not in "biuf" or not x.size:
            raise InputError(f"expected rows of numbers, not {x.dtype} of shape {x.shape}")
        if self.built and x.shape[1:] != self.row_shape:
            raise InputError(f"the rows have shape {x.shape[1:]}, not the model's {self.row_shape}")
        require_finite(x, [*map(str, self._columns or ())])
        return self.scaling.standardize(x) if self.scaling else np.asarray(x, "float32")

    def _restored(self, scaled: np.ndarray) -> np.ndarray:
        return self.scaling.restore(scaled) if self.scaling else scaled

    def _encode(self, x: Tensor) -> Tensor:
        return self.encoder.centre(x)

    def _draw_codes(self, x: Tensor, seed: Seed) -> Tensor:
        return draw(self.encoder(x), seed)

    def _decode(self, z: Tensor, labels: Tensor) -> Tensor:
        return self.conditionals(labels)[0](z).mean()

    def _estimate(self, x: Tensor, labels: Tensor, seed: Seed, draws: int) -> Tensor:
        decoder, encoder = self.conditionals(labels)
        z = encoder(x).sample(draws, seed=seed)
        return optimistic_log_likelihood(decoded_log_probs(decoder, x, z))

    def _require_built(self) -> None:
        if not self.built:
            raise ValueError("The model has no weights yet: train or build it first.")

    def _in_chunks(
        self, name: str, *arrays: np.ndarray, seed: Any = None, copies: int = 1, **settings: Any
    ) -> Any:
        """Runs a method compiled, on chunks of one size that bound the memory it needs.

        Args:
            copies: How many times the method repeats each row.
        """
        self._require_built()
        width = math.prod(self.row_shape) + self.latent_size**2 // 16
        rows = max(1, min(_LARGEST_CHUNK, _VALUES_PER_CHUNK // width) // copies)
        return in_chunks(self.traced(name, **settings), *arrays, most_rows=rows, seed=seed)
