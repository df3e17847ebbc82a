"""The cycle between two unpaired arrays, with a latent z and without."""

from collections.abc import Mapping, Sequence
from typing import Any, override

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Distribution, Seed, Shape, Tensor, as_seed, register, split_seed, tfd
from cyclekeras.backend.batched_calls import in_chunks
from cyclekeras.backend.noise import draw, seeds_for
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.categorical import Categorical
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.conditionals.cycle import Fork, x_cycle, y_cycle
from cyclekeras.cycle_cvae import export
from cyclekeras.cycle_cvae.marginal import is_discrete, marginal_gap
from cyclekeras.cycle_cvae.starts import START_STEPS, STARTS, choose_start
from cyclekeras.cycle_cvae.units import Units
from cyclekeras.cycle_cvae.unpaired import (
    PAIRED,
    UnpairedBatches,
    WithPairs,
    as_pair,
    zip_pipelines,
)
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import checked_rows
from cyclekeras.io.frames import (
    Columns,
    as_frame,
    by_name,
    column_names,
    is_frame,
    like_input,
    numbered,
)
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.training.arguments import (
    fit_arguments,
    is_pipeline,
    refuse_for_two_collections,
    spec_of_x,
)
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, value_at

BATCH_SIZE = 128
_ROWS_AT_ONCE = 4096


@register
class CycleCVAE(Units, Model):
    """Learns a many-to-one map x -> y and its one-to-many inverse, without pairs.

        x_cycle, kl:  y' from p(y|x);  -E_q log p(x | y', z) + KL(q(z|x) || prior)
        y_cycle:      z ~ prior, x' from p(x | y, z);  -log p(y | x')

    These are the two cycles of Guo et al., *Fork or Fail* (supplement, sections 8 and 10).
    `fit(x, y)` takes arrays, DataFrames or batched `tf.data` pipelines of any two lengths, or one
    pipeline of `(x, y)` or `{"x": ..., "y": ...}` batches. `predict(x)` is the mean of p(y|x): for
    labels, their probabilities.

    Args:
        y_given_x: p(y|x). If it is `Categorical`, y may be integers, class names or one-hot.
        decoder: p(x | y, z), called on the pair `(y, z)`.
        encoder: q(z|x), a `Gaussian`.
        prior: p(z|y), a `Gaussian` to learn. None is N(0, I).
        kl_weight: The weight of the KL term.
        latent_start: The share of training during which the decoder is given z = 0. With z
            from the first step, z learns to carry all of x, and y comes to mean nothing.
        marginal_weight: The weight of the term that makes predicted y distributed as real y.
        x_scaling: Takes x from its own units to those of the networks, and back.
        y_scaling: The same for a continuous y.
        class_names: What each label is called.
        y_columns: The names of y's columns. The first `fit` on a DataFrame sets them.
        pair_weight: The weight of -log p(y|x) on the `pairs` of `fit`. With 0 it takes none.
        mapping: What `choose_start` found.

    Example:
        >>> x, _ = ck.data.pinwheel(16)
        >>> labels, points = ck.layers.Categorical(units=5), ck.layers.Gaussian(units=2)
        >>> model = ck.models.CycleCVAE(labels, points, encoder=ck.layers.Gaussian(units=1))
        >>> model.compile("adam", run_eagerly=True)
        >>> _ = model.fit(x, np.arange(5), verbose=0)
        >>> model.sample([0, 4], count=3).shape
        (2, 3, 2)
    """

    def __init__(
        self,
        y_given_x: Conditional,
        decoder: Conditional,
        encoder: Conditional | None,
        prior: Conditional | None = None,
        kl_weight: float | Schedule = 1.0,
        latent_start: float = 0.2,
        marginal_weight: float | Schedule = 5.0,
        x_scaling: ColumnScaling | None = None,
        y_scaling: ColumnScaling | None = None,
        class_names: Sequence[Any] | None = None,
        y_columns: Columns = None,
        pair_weight: float = 0.0,
        mapping: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not 0 <= latent_start < 1:
            raise InputError(f"latent_start must be at least 0 and below 1, not {latent_start}")
        # Raw values must reach the scaling in full precision.
        super().__init__(autocast=False, **kwargs)
        # Saved files find the weights by this order.
        self.y_given_x = y_given_x
        self.decoder = decoder
        self.x_scaling = x_scaling
        self.y_scaling = y_scaling
        self.encoder = encoder
        self.prior = prior
        self.kl_weight = kl_weight
        self.latent_start = latent_start
        self.marginal_weight = marginal_weight
        self.class_names = None if class_names is None else list(class_names)
        self.y_columns = y_columns
        self.pair_weight = pair_weight
        self.mapping = dict(mapping or {})

    @property
    def term_names(self) -> Sequence[str]:
        further = {"kl": self.encoder, "pairs": self.pair_weight}
        return "x_cycle", "y_cycle", "marginal", *(name for name in further if further[name])

    @property
    def parts(self) -> Mapping[str, keras.Layer]:
        names = ("y_given_x", "decoder", "encoder", "prior")
        return {name: part for name in names if (part := getattr(self, name)) is not None}

    @property
    def warm_up(self) -> float:
        return max(self.latent_start, super().warm_up)

    @property
    def has_labels(self) -> bool:
        return isinstance(self.y_given_x, Categorical)

    @override
    def build(self, x_shape: Shape) -> None:
        if isinstance(x_shape, Mapping):
            batch = {name: keras.KerasTensor(shape) for name, shape in x_shape.items()}
            x_shape = by_name(as_pair(batch)[0], self._x_columns, ops).shape
        self._wire(keras.KerasTensor((None, *x_shape[1:])))

    def call(self, x: Tensor) -> Tensor:
        return self._restore(self.y_given_x.mean(self._scaled_x(as_pair(x)[0])), self.y_scaling)

    def as_functional(self) -> keras.Model:
        """The x-cycle as a Functional model with the same layers, which `plot_model` can draw."""
        x = keras.Input(self.decoder.event_shape, name="x")
        return keras.Model(x, self._wire(self.x_scaling(x) if self.x_scaling else x))

    @override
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
        posterior = self.encoder and self.encoder(x, training=training)
        terms = {
            **x_cycle(x, self._fork(inferred, training), posterior, x_seed),
            **y_cycle(y, self._fork(y, training), realise, y_given_x, y_seed),
            "marginal": marginal_gap(predicted, y),
        }
        if self.pair_weight:
            terms["pairs"] = 0.0
            if isinstance(data, Mapping) and PAIRED[0] in data:
                paired_x, paired_y = self._scaled_batch(tuple(data[key] for key in PAIRED))
                terms["pairs"] = -y_given_x(paired_x).log_prob(paired_y)
        return terms

    @override
    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        weights = {
            "marginal": self.marginal_weight,
            "kl": self.kl_weight,
            "pairs": self.pair_weight,
        }
        return {name: value_at(weight, progress) for name, weight in weights.items()}

    @override
    def split_sample_weight(self, data: Any) -> tuple[Any, None]:
        data, sample_weight = super().split_sample_weight(data)
        refuse_for_two_collections({"sample_weight": sample_weight})
        return data, None

    @override
    def fit(self, *args: Any, pairs: tuple[Any, Any] | None = None, **kwargs: Any) -> Any:
        """As in Keras, but arrays are always shuffled, each side on its own.

        Args:
            pairs: Some rows of x, and the y of each. A few settle which mapping is meant.
        """
        refuse_for_two_collections(options := fit_arguments(args, kwargs))
        names = None if self.has_labels else column_names(spec_of_x(options.get("y")))
        self.y_columns = self.y_columns or (names and (self._y_columns or names))
        if pairs is not None:
            options["y"] = WithPairs(options.get("y"), pairs)
        return super().fit(**options | {"shuffle": False})

    def choose_start(
        self,
        x: Any,
        y: Any,
        pairs: tuple[Any, Any] | None = None,
        starts: int = STARTS,
        steps: int = START_STEPS,
        batch_size: int = BATCH_SIZE,
        seed: int = 0,
    ) -> dict[str, Any]:
        """Before `fit`: trains new weights briefly, several times, and keeps those of least loss.

        Returns `mapping`, in which `settled` is False if equally good starts disagree about y.
        """
        if min(starts - 1, steps, batch_size) < 1 or not self.compiled or self.steps_taken:
            raise InputError("choose_start needs two starts, a step, and a new, compiled model")
        x, y, _ = self._as_batch(x, y, None)
        pairs = self._checked_pairs(pairs)
        self.mapping.update(choose_start(self, x, y, pairs, starts, steps, batch_size, seed))
        return dict(self.mapping)

    def batches(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = None,
        training: bool = True,
        seed: int | None = None,
        pairs: tuple[Any, Any] | None = None,
    ) -> Any:
        """The stream of batches that `fit` makes of its arguments."""
        if isinstance(y, WithPairs):
            y, pairs = y.y, y.pairs
        if isinstance(x, Mapping) and y is None:
            x, y = as_pair(x)
        if pairs is not None and (y is None or is_pipeline(y)):
            raise InputError(f"with pairs, give x and y as arrays, or batches that hold {PAIRED}")
        if y is None:
            if hasattr(x, "shape"):
                raise InputError("give both collections, x and y; their lengths may differ")
            return x
        if is_pipeline(x) or is_pipeline(y):
            return zip_pipelines(x, y)
        x, y, _ = self._as_batch(x, y, None)
        if seed is None:
            seed = int(np.random.randint(2**31)) if training else 0
        return UnpairedBatches(
            x, y, batch_size or BATCH_SIZE, seed, training, self._checked_pairs(pairs)
        )

    def infer(self, x: Any) -> Any:
        """The y of each row of x: an integer label, or the mode of p(y|x) in y's units.

        For a DataFrame it is a DataFrame, in which labels have their `class_names`.
        """
        y = self._in_chunks("_infer", self._checked_x(x))
        if not self.has_labels:
            return like_input(self._in_units(y, self.y_scaling), x, "y", self._y_columns)
        y = y.argmax(axis=-1)
        named = np.array(self.class_names)[y] if self.class_names and is_frame(x) else y
        return like_input(named, x, "y", ["y"] if y.ndim == 1 else None)

    def sample(self, y: Any, count: int = 1, seed: int | None = None, noise: bool = False) -> Any:
        """`count` values of x for each row of y, of shape (rows, count, ...).

        Each is the decoder's mean, such as pixel probabilities. `noise` draws from it instead. A
        model that was fitted on named columns gives a DataFrame, indexed by the row of y.
        """
        rows = np.repeat(self._checked_y(y), count, axis=0)
        seeds = ops.convert_to_numpy(self.traced("_seeds")(rows, as_seed(seed)))
        x = self._in_units(self._in_chunks("_draw", rows, seeds, noise=noise), self.x_scaling)
        if not self.columns:
            return x.reshape(-1, count, *x.shape[1:])
        index = y.index if is_frame(y) else np.arange(len(x) // count)
        return as_frame(x, self.columns, "x").set_axis(index.repeat(count))

    def posterior(self, x: Tensor) -> Distribution:
        """q(z|x) for a batch of x in its own units."""
        return self._require_encoder()(self._scaled_x(x))

    def encode(self, x: Any) -> Any:
        """The mean of z for each row of x."""
        return like_input(self._in_chunks("_encode", self._checked_x(x)), x, "z")

    def decode(self, y: Any, z: Any) -> Any:
        """The mean of x for each row of y and z. It undoes `infer` and `encode`."""
        shape = self._require_encoder().event_shape
        y, codes = (
            self._checked_y(y),
            checked_rows(by_name(z, numbered("z", shape[-1])), "z", shape),
        )
        if len(y) != len(codes):
            raise InputError(f"y has {len(y)} rows but z has {len(codes)}")
        x = self._in_units(self._in_chunks("_decode", y, codes), self.x_scaling)
        return like_input(x, z, "x", self._x_columns) if x.ndim == 2 else x

    @override
    def endpoints(self) -> dict[str, Endpoint]:
        return export.endpoints(self)

    @override
    def _named_columns(self, x: Any) -> Columns:
        names = column_names(as_pair(spec_of_x(x))[0])
        return names and (self._x_columns or names)

    @override
    def _features(self, x: Any) -> Any:
        return by_name(as_pair(x)[0], self._x_columns)

    @override
    def _as_batch(self, x: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        if not self.built:
            with self.engine.scope():
                self.build(np.shape(self._features(x)))
        return self._checked_x(x), self._checked_y(as_pair(x)[1] if y is None else y), sample_weight

    @override
    def _keras_inputs(
        self, given: Mapping[str, Any], size: int | None, training: bool
    ) -> dict[str, Any]:
        refuse_for_two_collections({"sample_weight": given.get("sample_weight")})
        return {"x": self.batches(given.get("x"), given.get("y"), size, training), "y": None}

    def _wire(self, x: Tensor) -> list[Tensor]:
        """The symbolic y, any z, and x again. Making them builds every part."""
        y = self.y_given_x.centre(x)
        codes = [self.encoder.centre(x)] if self.encoder else []
        if self.prior is not None and (shape := self.prior(y).shape) != codes[0].shape:
            raise InputError(
                f"the encoder's z has shape {codes[0].shape[1:]}, the prior's {shape[1:]}"
            )
        drawn = self.decoder.centre((y, *codes) if codes else y)
        if drawn.shape != x.shape:
            raise InputError(f"rows of x have shape {x.shape[1:]}, the decoder's {drawn.shape[1:]}")
        return [y, *codes, drawn]

    def _fork(self, y: Tensor, training: bool) -> Fork:
        if self.encoder is None:
            return Fork(lambda _: self.decoder(y, training=training))
        if self.prior is None:
            shape = self.encoder.event_shape
            prior = tfd.Independent(tfd.Normal(ops.zeros((ops.shape(y)[0], *shape)), 1), len(shape))
        else:
            prior = self.prior(y, training=training)
        gate: Tensor = ops.cast(self.progress >= self.latent_start, "float32") if training else 1.0
        return Fork(lambda z: self.decoder((y, gate * z), training=training), prior)

    def _require_encoder(self) -> Conditional:
        if self.encoder is None:
            raise InputError("CycleBase has no z; `infer` and `sample` go between x and y")
        return self.encoder

    def _in_chunks(self, name: str, *arrays: np.ndarray, **settings: Any) -> np.ndarray:
        return in_chunks(self.traced(name, **settings), *arrays, most_rows=_ROWS_AT_ONCE)

    def _infer(self, x: Tensor) -> Tensor:
        return self.y_given_x.mode(self._scaled_x(x))

    def _encode(self, x: Tensor) -> Tensor:
        return self.posterior(x).mean()

    def _decode(self, y: Tensor, z: Tensor) -> Tensor:
        return self.decoder.mean((self._scaled_y(y), ops.convert_to_tensor(z)))

    def _seeds(self, y: Tensor, seed: Seed) -> Seed:
        return seeds_for(self._one_form(y), seed)

    def _draw(self, y: Tensor, seed: Seed, noise: bool) -> Tensor:
        z_seed, x_seed = split_seed(seed)
        x = self._fork(self._scaled_y(y), training=False).draw(z_seed)
        return draw(x, x_seed) if noise else x.mean()


@register
class CycleBase(CycleCVAE):
    """The plain cycle: `CycleCVAE` without z, whose decoder is p(x|y). The paper's baseline.

    It draws one x for each y, so where many x share a y it can only blur them together.

    Example:
        >>> model = ck.models.CycleBase(ck.layers.Categorical(units=5), ck.layers.Gaussian(units=2))
        >>> model.term_names
        ('x_cycle', 'y_cycle', 'marginal')
    """

    derived_arguments = ("encoder", "prior", "kl_weight", "latent_start")

    def __init__(
        self, y_given_x: Conditional, decoder: Conditional, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(y_given_x, decoder, None, None, 0.0, 0.0, *args, **kwargs)


def _drawn_x(x: Distribution, seed: Seed) -> Tensor:
    """A classifier that only ever sees the decoder's clean means fails on real, noisy rows."""
    return ops.stop_gradient(x.sample(seed=seed))


def _expected_x(x: Distribution, seed: Seed) -> Tensor:
    return ops.stop_gradient(x.mean()) if is_discrete(x) else x.mean()
