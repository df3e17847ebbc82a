"""The plain cycle between two unpaired collections, and all that CycleCVAE shares with it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import numpy.typing as npt
from keras import ops

from cyclekeras.backend import (
    Distribution,
    Seed,
    Shape,
    Tensor,
    as_seed,
    compiled,
    register,
    split_seed,
)
from cyclekeras.backend.batched_calls import in_chunks
from cyclekeras.backend.noise import draw, seeds_for
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.categorical import Categorical
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.cycle import Fork, x_cycle, y_cycle
from cyclekeras.cycle_cvae import export
from cyclekeras.cycle_cvae.marginal import is_discrete, marginal_gap
from cyclekeras.cycle_cvae.unpaired import UnpairedBatches, is_pipeline, zip_pipelines
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import checked_rows
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, value_at

DEFAULT_BATCH_SIZE = 128
_ROWS_AT_ONCE = 4096


@register
class CycleBase(Model):
    """Learns x -> y and y -> x from two collections with no pairs, by making both round trips.

    It draws one x for each y, so where many x share a y it can only blur them together.
    `fit(x, y)` takes arrays or batched `tf.data` pipelines of any two lengths, or one pipeline
    of `(x, y)` batches. `predict(x)` is the mean of p(y|x): for labels, their probabilities.

    Args:
        y_given_x: p(y|x). If it is `Categorical`, y may be integer labels or one-hot.
        decoder: p(x|y).
        marginal_weight: The weight of the term that makes predicted y distributed as real y.
        x_scaling: Takes x from its own units to those of the networks, and back.
        y_scaling: The same for a continuous y.
        class_names: What each label is called.
    """

    def __init__(
        self,
        y_given_x: Conditional,
        decoder: Conditional,
        marginal_weight: float | Schedule = 5.0,
        x_scaling: ColumnScaling | None = None,
        y_scaling: ColumnScaling | None = None,
        class_names: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> None:
        # Raw values must reach the scaling in full precision.
        super().__init__(autocast=False, **kwargs)
        self.y_given_x = y_given_x
        self.decoder = decoder
        self.marginal_weight = marginal_weight
        self.x_scaling = x_scaling
        self.y_scaling = y_scaling
        self.class_names = None if class_names is None else list(class_names)
        self._compiled = functools.cache(self._compile_method)

    @property
    def term_names(self) -> Sequence[str]:
        return "x_cycle", "y_cycle", "marginal"

    @property
    def parts(self) -> Mapping[str, keras.Layer]:
        return {"y_given_x": self.y_given_x, "decoder": self.decoder}

    @property
    def has_labels(self) -> bool:
        return isinstance(self.y_given_x, Categorical)

    def build(self, x_shape: Shape) -> None:
        x = keras.KerasTensor((None, *x_shape[1:]))
        drawn = self.decoder(self._decoder_inputs(x, self.y_given_x(x)))
        if drawn.shape != x.shape:
            raise InputError(f"rows of x have shape {x.shape[1:]}, the decoder's {drawn.shape[1:]}")

    def call(self, x: Tensor) -> Tensor:
        return self._restore(self.y_given_x.mean(self._scaled_x(x)), self.y_scaling)

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        x, y = self._scaled_batch(data)
        label_seed, x_seed, y_seed = split_seed(seed, 3)

        def y_given_x(x: Tensor) -> Distribution:
            return self.y_given_x(x, training=training)

        predicted = y_given_x(x)
        if not is_discrete(predicted):
            inferred, realise = predicted.mean(), _expected_x
        else:
            # Drawing the label lets a row try out another group, which the mode never would.
            inferred = predicted.sample(seed=label_seed) if training else predicted.mode()
            inferred, realise = ops.stop_gradient(inferred), _drawn_x
        return {
            **x_cycle(x, self._fork(inferred, training), self._posterior(x, training), x_seed),
            **y_cycle(y, self._fork(y, training), realise, y_given_x, y_seed),
            "marginal": marginal_gap(predicted, y),
        }

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        return {"marginal": value_at(self.marginal_weight, progress)}

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        *,
        validation_data: Any = None,
        validation_split: float = 0.0,
        **kwargs: Any,
    ) -> Any:
        """As in Keras, but arrays are always shuffled, each side on its own."""
        if validation_split and validation_data is None and y is not None and not is_pipeline(x):
            cuts = [int(len(side) * (1 - validation_split)) for side in (x, y)]
            validation_data = x[cuts[0] :], y[cuts[1] :]
            x, y, validation_split = x[: cuts[0]], y[: cuts[1]], 0.0
        if isinstance(validation_data, tuple | list):
            held_x, held_y = validation_data
            size = kwargs.pop("validation_batch_size", None) or batch_size
            validation_data = self.batches(held_x, held_y, size, training=False)
        kwargs |= {"validation_data": validation_data, "validation_split": validation_split}
        kwargs |= {"epochs": epochs, "shuffle": False}
        batches = self.batches(x, y, batch_size)
        self._before_fit(batches)
        return super().fit(batches, **kwargs)

    def evaluate(
        self, x: Any = None, y: Any = None, batch_size: int | None = None, **kwargs: Any
    ) -> Any:
        """The loss terms on two collections of any lengths."""
        return super().evaluate(self.batches(x, y, batch_size, training=False), **kwargs)

    def batches(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = None,
        training: bool = True,
        seed: int | None = None,
    ) -> Any:
        """The stream of `(x, y)` batches that `fit` makes of its arguments."""
        if y is None:
            if hasattr(x, "shape"):
                raise InputError("give both collections, x and y; their lengths may differ")
            return x
        if is_pipeline(x) or is_pipeline(y):
            return zip_pipelines(x, y)
        if not self.built:
            with self.replica_scope():
                self.build(np.shape(x))
        if seed is None:
            seed = int(np.random.randint(2**31)) if training else 0
        size = batch_size or DEFAULT_BATCH_SIZE
        return UnpairedBatches(self._checked_x(x), self._checked_y(y), size, seed, training)

    def infer(self, x: npt.ArrayLike) -> np.ndarray:
        """The y of each row of x: an integer label, or the mode of p(y|x) in y's units."""
        y = self._in_chunks("_infer", self._checked_x(x))
        if self.has_labels:
            return y.argmax(axis=-1)
        return y if self.y_scaling is None else self.y_scaling.restore(y)

    def sample(
        self, y: npt.ArrayLike, count: int = 1, seed: int | None = None, noise: bool = False
    ) -> np.ndarray:
        """`count` values of x for each row of y, of shape (rows, count, ...).

        Each is the decoder's mean, such as pixel probabilities. `noise` draws from it instead.
        """
        y = self._checked_y(y)
        rows = np.repeat(y, count, axis=0)
        seeds = ops.convert_to_numpy(self._compiled("_seeds")(rows, as_seed(seed)))
        x = self._in_chunks("_draw", rows, seeds, noise=noise)
        x = x if self.x_scaling is None else self.x_scaling.restore(x)
        return x.reshape(len(y), count, *x.shape[1:])

    def endpoints(self) -> dict[str, Endpoint]:
        return export.endpoints(self)

    def _before_fit(self, batches: Any) -> None:
        """A chance to set starting weights from the data."""

    def _decoder_inputs(self, x: Tensor, y: Tensor) -> Any:
        """The decoder's symbolic inputs. Making them builds every other part."""
        return y

    def _fork(self, y: Tensor, training: bool) -> Fork:
        return Fork(lambda _: self.decoder(y, training=training))

    def _posterior(self, x: Tensor, training: bool) -> Distribution | None:
        return None

    def _compile_method(self, name: str, **settings: Any) -> Callable[..., Tensor]:
        method = functools.partial(getattr(self, name), **settings)
        graph = compiled(method, *self.parts.values())
        return lambda *inputs: (method if self.run_eagerly else graph)(*inputs)

    def _in_chunks(self, name: str, *arrays: np.ndarray, **settings: Any) -> np.ndarray:
        return in_chunks(self._compiled(name, **settings), *arrays, most_rows=_ROWS_AT_ONCE)

    def _infer(self, x: Tensor) -> Tensor:
        return self.y_given_x.mode(self._scaled_x(x))

    def _seeds(self, y: Tensor, seed: Seed) -> Seed:
        return seeds_for(self._one_form(y), seed)

    def _draw(self, y: Tensor, seed: Seed, noise: bool) -> Tensor:
        z_seed, x_seed = split_seed(seed)
        x = self._fork(self._scaled_y(y), training=False).draw(z_seed)
        return draw(x, x_seed) if noise else x.mean()

    def _one_form(self, y: Tensor) -> Tensor:
        """What a row's seed is made from: a label draws alike as an integer and as one-hot."""
        return self._scaled_y(y) if self.has_labels else y

    def _scaled_batch(self, data: Any) -> tuple[Tensor, Tensor]:
        x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
        if y is None or weights is not None:
            raise InputError("each batch must be a pair (x, y), with no sample weights")
        return self._scaled_x(x), self._scaled_y(y)

    def _scaled_x(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        return x if self.x_scaling is None else self.x_scaling(x)

    def _scaled_y(self, y: Tensor) -> Tensor:
        *leading, classes = shape = self.y_given_x.event_shape
        if self.has_labels and tuple(y.shape[1:]) != shape:
            return ops.one_hot(ops.reshape(ops.cast(y, "int32"), (-1, *leading)), classes)
        y = ops.reshape(ops.cast(y, "float32"), (-1, *shape))
        return y if self.y_scaling is None else self.y_scaling(y)

    @staticmethod
    def _restore(values: Tensor, scaling: ColumnScaling | None) -> Tensor:
        return values if scaling is None else scaling.invert(values)

    def _checked_x(self, x: npt.ArrayLike) -> np.ndarray:
        return checked_rows(x, "x", self.decoder.event_shape)

    def _checked_y(self, y: npt.ArrayLike) -> np.ndarray:
        *leading, classes = shape = self.y_given_x.event_shape
        if not self.has_labels or np.shape(y)[1:] == shape:
            return checked_rows(y, "y", shape)
        labels = checked_rows(y, "y", tuple(leading))
        if (wrong := labels[~np.isin(labels, np.arange(classes))]).size:
            raise InputError(f"labels must be whole, from 0 to {classes - 1}; y has {wrong[0]:g}")
        return labels.astype("int32")


def _drawn_x(x: Distribution, seed: Seed) -> Tensor:
    """A classifier that only ever sees the decoder's clean means fails on real, noisy rows."""
    return ops.stop_gradient(x.sample(seed=seed))


def _expected_x(x: Distribution, seed: Seed) -> Tensor:
    return ops.stop_gradient(x.mean()) if is_discrete(x) else x.mean()
