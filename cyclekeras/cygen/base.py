"""What CyGen and its baselines share: two conditionals, and the ways to use them."""

import functools
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Seed, Shape, Tensor, as_seed, compiled, split_seed
from cyclekeras.backend.batched_calls import in_chunks
from cyclekeras.backend.noise import draw, normal_like, seeds_for
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen import export
from cyclekeras.cygen.flow.distribution import MOST_UNROLLED_STEPS, SylvesterDistribution
from cyclekeras.cygen.mixture import FEWEST_ROWS, MIXTURE_ROWS, LatentMixture, rows_to_fit
from cyclekeras.cygen.objectives.likelihood import decoded_log_probs, optimistic_log_likelihood
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import require_finite
from cyclekeras.samplers import Chains, Sampler, State
from cyclekeras.training import Endpoint, Model

_VALUES_READ = 2_000_000
_VALUES_PER_CHUNK = 200_000
_LARGEST_CHUNK = 5_000
_NO_LABELS = "a class-conditional model needs a label for each row"


class LatentModel(Model):
    """An encoder q(z|x) and a decoder p(x|z), with a vector z. Subclasses give the objective.

    `fit` takes x, or x and labels, in the data's own units. When it ends, it fits the mixture at
    which sampling starts. `predict` gives the same codes as `encode`.

    Args:
        scaling: Brings the columns of a table to the unit scale, and samples back.
        classes: Makes the model class-conditional: the names of the classes, or their number. The
            decoder then gets z and the one-hot class. In a pipeline, labels are class indices.
        sampler: How `sample` draws by default.
        components: The largest size of the starting mixture, for each class.
        noisy_samples: Draw x from p(x|z). False gives the mean instead, as is usual for images.
    """

    default_sampler = Sampler()

    def __init__(
        self,
        encoder: Conditional,
        decoder: Conditional,
        scaling: ColumnScaling | None = None,
        classes: Sequence[str] | int | None = None,
        sampler: Sampler | None = None,
        components: int = 64,
        noisy_samples: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.autocast = False
        self.encoder = encoder
        self.decoder = decoder
        self.scaling = scaling
        names = range(classes) if isinstance(classes, int) else classes
        self.classes = None if names is None else [str(name) for name in names]
        self.sampler = sampler or self.default_sampler
        self.components = components
        self.noisy_samples = noisy_samples
        # Switched off by callers whose stream of batches cannot be read a second time.
        self.fits_mixture_itself = True
        self._compiled = functools.cache(self._compile_method)

    @property
    def parts(self) -> Mapping[str, keras.Layer]:
        return {"encoder": self.encoder, "decoder": self.decoder}

    @property
    def gains_from_xla(self) -> bool:
        """On a CPU, XLA repays its compile time for long flows only, and slows convolutions."""
        long_flow = getattr(self.encoder, "steps", 0) > MOST_UNROLLED_STEPS
        return long_flow and len(self.row_shape) == 1

    def build(self, input_shape: Shape | dict[str, Shape]) -> None:
        shape = input_shape["scaled"] if isinstance(input_shape, dict) else input_shape
        self.row_shape = tuple(shape[1:])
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
        classes = len(self.classes) if self.classes else 1
        self.mixture = LatentMixture(self.latent_size, self.components, classes)

    def call(self, inputs: Tensor) -> Tensor:
        return self._encode(self._scaled(inputs))

    def fit(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        if (held_out := kwargs.get("validation_data")) is not None:
            pair = held_out[:2] if isinstance(held_out, tuple | list) else (held_out,)
            batch, labels = self.as_batch(*pair)
            if isinstance(batch, dict):
                kwargs["validation_data"] = (batch,) if labels is None else (batch, labels)
        history = super().fit(*self.as_batch(x, y), *args, **kwargs)
        if self.fits_mixture_itself:
            self.fit_mixture(x, y)
        return history

    def evaluate(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(*self.as_batch(x, y), *args, **kwargs)

    def as_batch(self, x: Any, labels: Any = None) -> tuple[Any, Any]:
        """Checks arrays and scales them before float32 can cost a column its precision."""
        if not hasattr(x, "__array__"):
            return x, labels
        if self.classes and labels is None:
            raise InputError(_NO_LABELS)
        scaled = self._standardized(x)
        return {"scaled": scaled}, self.class_indices(labels) if self.classes else None

    def fit_mixture(self, x: Any, labels: Any = None) -> None:
        """Fits the start of sampling to the codes of an array, or of a pipeline's first rows."""
        x, labels = self.as_batch(x, labels)
        batch = (x, labels) if isinstance(x, dict) else self._first_rows(x)
        if batch is None:
            warnings.warn("The data is used up; call `fit_mixture` before `sample`.", stacklevel=2)
            return
        scaled, indices = map(ops.convert_to_numpy, self._unpack(batch))
        self._require_rows_of_each_class(indices)
        rows = rows_to_fit(indices)
        ids = np.unique([hash(row.tobytes()) for row in scaled[rows]], return_inverse=True)[1]
        z = self._in_chunks("_draw_codes", scaled[rows], ops.convert_to_numpy(seeds_for(rows, 0)))
        self.mixture.fit(z, indices[rows], ids, np.bincount(indices))

    def encode(self, x: Any, seed: int | None = None) -> np.ndarray:
        """A code for each row: the centre of q(z|x), or with a seed a draw from it."""
        scaled = self._standardized(x)
        if seed is None:
            return self._in_chunks("_encode", scaled)
        seeds = ops.convert_to_numpy(seeds_for(np.asarray(x, "float32"), seed))
        return self._in_chunks("_draw_codes", scaled, seeds)

    def decode(self, z: Any, given: Any = None) -> np.ndarray:
        """The mean of p(x|z) in the data's units. A conditional model needs the classes `given`."""
        z = np.asarray(z, "float32")
        if z.shape[1:] != (self.latent_size,):
            raise InputError(f"codes must have the shape (rows, {self.latent_size}), not {z.shape}")
        if self.classes and given is None:
            raise InputError("a class-conditional model needs the class of each code")
        labels = np.zeros(len(z), "int32") if given is None else self.class_indices(given)
        return self._restored(self._in_chunks("_decode", z, labels))

    def sample(
        self, count: int, seed: int | None = None, given: Any = None, sampler: Sampler | None = None
    ) -> np.ndarray:
        """`count` new rows, or for classes `given`, an array of shape (len(given), count, ...)."""
        x = self.sample_chains(count, seed, given, sampler).x
        return x if given is None else x.reshape(-1, count, *self.row_shape)

    def sample_chains(
        self, count: int, seed: int | None = None, given: Any = None, sampler: Sampler | None = None
    ) -> Chains:
        """`sample`, with the code and the diagnostics of each chain, all as flat lists of rows."""
        sampler = sampler or self.sampler
        if count < 1:
            raise InputError(f"the count must be at least 1, not {count}")
        if not self.built:
            raise ValueError("The model has no weights yet: train or build it first.")
        if sampler.start == "mixture" and not self.mixture.fitted:
            warnings.warn("Starting from noise: call `fit_mixture` first.", stacklevel=2)
        if given is None:
            labels = ops.convert_to_numpy(self.mixture.sample_labels(count, as_seed(seed)))
        else:
            labels = np.repeat(self.class_indices(given), count)
        seeds = ops.convert_to_numpy(seeds_for(labels, seed))
        chains = self._in_chunks("_sample", labels, seeds, sampler=sampler)
        return chains._replace(x=self._restored(chains.x))

    def optimistic_log_likelihood(
        self, x: Any, labels: Any = None, draws: int = 16, seed: int = 0
    ) -> np.ndarray:
        """CyGen's objective for each scaled row. It is biased upwards: compare no models by it."""
        scaled, indices = map(ops.convert_to_numpy, self._unpack(self.as_batch(x, labels)))
        return self._in_chunks("_estimate", scaled, indices, seed=seed, draws=draws)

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

    def endpoints(self) -> dict[str, Endpoint]:
        return export.endpoints(self)

    def _first_rows(self, pipeline: Iterable[Any]) -> Any:
        """As one batch, or None. They are joined in NumPy: a backend's op for each would crawl."""
        parts: list[list[np.ndarray]] = []
        rows = 0
        for batch in pipeline:
            batch = keras.tree.map_structure(np.asarray, batch)
            if not parts:
                self._unpack(batch)  # Refuses weights, and a lack of labels.
            batch = keras.utils.unpack_x_y_sample_weight(batch)[: 2 if self.classes else 1]
            parts.append(keras.tree.flatten(batch))
            rows += len(first := parts[-1][0])
            if rows >= max(MIXTURE_ROWS, _VALUES_READ // first[0].size):
                break
        joined = [np.concatenate(part) for part in zip(*parts, strict=True)]
        return keras.tree.pack_sequence_as(batch, joined) if parts else None

    def _unpack(self, data: Any) -> tuple[Tensor, Tensor]:
        """A batch's rows on the unit scale, and their class indices."""
        x, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        if weights is not None:
            raise ValueError(f"{type(self).__name__} takes no sample weights.")
        x = self._scaled(x)
        if not self.classes:
            return x, ops.zeros((ops.shape(x)[0],), "int32")
        if labels is None:
            raise InputError(_NO_LABELS)
        return x, ops.reshape(ops.cast(labels, "int32"), (-1,))

    def _scaled(self, x: Any) -> Tensor:
        if isinstance(x, dict):
            return ops.convert_to_tensor(x["scaled"])
        return self.scaling(x) if self.scaling else ops.cast(x, "float32")

    def _standardized(self, x: Any) -> np.ndarray:
        x = np.asarray(x)
        if x.dtype.kind not in "biuf" or not x.size:
            raise InputError(f"expected rows of numbers, not {x.dtype} of shape {x.shape}")
        if self.built and x.shape[1:] != self.row_shape:
            raise InputError(f"the rows have shape {x.shape[1:]}, not the model's {self.row_shape}")
        require_finite(x, self.scaling.columns if self.scaling else None)
        return self.scaling.standardize(x) if self.scaling else np.asarray(x, "float32")

    def _restored(self, scaled: np.ndarray) -> np.ndarray:
        return self.scaling.restore(scaled) if self.scaling else scaled

    def class_indices(self, labels: Any) -> np.ndarray:
        """The place of each label among `classes`."""
        if not self.classes:
            raise InputError("the model was trained without classes, so none can be given")
        names, rows = np.unique(np.ravel(labels), return_inverse=True)
        index_of = {class_name(name): index for index, name in enumerate(self.classes)}
        if unknown := [str(name) for name in names if class_name(name) not in index_of]:
            raise InputError(f"no class {unknown[0]!r}; the classes are {', '.join(self.classes)}")
        return np.array([index_of[class_name(name)] for name in names], "int32")[rows]

    def _require_rows_of_each_class(self, indices: np.ndarray) -> None:
        counts = np.bincount(indices, minlength=self.mixture.classes)
        if counts.min() < FEWEST_ROWS:
            where = f"class {self.classes[counts.argmin()]!r}" if self.classes else "the data"
            raise InputError(f"{where} has {counts.min()} rows; sampling needs {FEWEST_ROWS}")

    def _encode(self, x: Tensor) -> Tensor:
        posterior = self.encoder(x)
        is_flow = isinstance(posterior, SylvesterDistribution)
        return posterior.centre() if is_flow else posterior.mean()

    def _draw_codes(self, x: Tensor, seed: Seed) -> Tensor:
        return draw(self.encoder(x), seed)

    def _decode(self, z: Tensor, labels: Tensor) -> Tensor:
        return self.conditionals(labels)[0](z).mean()

    def _estimate(self, x: Tensor, labels: Tensor, seed: Seed, draws: int) -> Tensor:
        decoder, encoder = self.conditionals(labels)
        z = encoder(x).sample(draws, seed=seed)
        return optimistic_log_likelihood(decoded_log_probs(decoder, x, z))

    def _sample(self, labels: Tensor, seed: Seed, sampler: Sampler) -> Chains:
        z_seed, x_seed, chain_seed = split_seed(seed, 3)
        decoder, encoder = self.conditionals(labels)
        z = self.mixture.sample(labels, z_seed)
        if sampler.start == "noise":
            z = normal_like(z, z_seed)
        chains = sampler.run(decoder, encoder, State(draw(decoder(z), x_seed), z), chain_seed)
        return chains if self.noisy_samples else chains._replace(x=decoder(chains.z).mean())

    def _compile_method(self, name: str, **settings: Any) -> Callable[..., Any]:
        method = functools.partial(getattr(self, name), **settings)
        loops = name == "_sample" and settings["sampler"].steps > 0 and self.gains_from_xla
        layers = self.encoder, self.decoder, self.mixture
        return compiled(method, *layers, jit_compile=loops)

    def _in_chunks(self, name: str, *arrays: np.ndarray, seed: Any = None, **settings: Any) -> Any:
        """Runs a method compiled, on pieces of one size that bound the memory it needs."""
        if not self.built:
            raise ValueError("The model has no weights yet: train or build it first.")
        width = math.prod(self.row_shape) + self.latent_size**2 // 16
        rows = min(_LARGEST_CHUNK, max(1, _VALUES_PER_CHUNK // width))
        return in_chunks(self._compiled(name, **settings), *arrays, most_rows=rows, seed=seed)


def class_name(label: Any) -> str:
    """The text of a label, in which 3 and 3.0 are the same."""
    return str(label).removesuffix(".0")
