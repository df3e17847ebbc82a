"""The base model: named loss terms in, a Keras model out."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self, override

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import (
    Configurable,
    DataPosition,
    Engine,
    Seed,
    Tensor,
    as_number,
    compiled,
    seed_states,
)
from cyclekeras.backend.keras_private import EpochSeeker, begin_at
from cyclekeras.backend.workers import Workers
from cyclekeras.io.frames import Columns, by_name, column_names
from cyclekeras.serving.exportable import Exportable
from cyclekeras.training import step
from cyclekeras.training.arguments import DATA, by_keyword, fit_arguments
from cyclekeras.training.callbacks.checkpoint import Saver
from cyclekeras.training.callbacks.pace import UNKNOWN_LENGTH_STEPS, Pace
from cyclekeras.training.callbacks.warm_up import WarmUp
from cyclekeras.training.schedule import Schedule
from cyclekeras.training.storage import FORMAT_VERSION, pop_format

_JUST_PAST_THE_END = 1 + 1e-6
_NEARLY_DONE = 0.999
_NO_Y = "no y"


class Model(Configurable, Exportable, keras.Model):
    """A Keras model whose loss is a weighted sum of named terms, each reported as a metric.

        loss = sum over terms of term_weights(progress)[name] * mean(term) + weight penalties

    A subclass gives `term_names`, `loss_terms`, `parts`, `build` and `call` (what `predict`
    returns), and may give `term_weights` and `endpoints`. It needs no loss in `compile`.

    `progress` runs from 0 to 1 over the first `fit` and drives every `Schedule`. A later `fit`
    goes on from where it stands, except that rates which have begun their final decay go through
    that decay again. `model.progress.assign(0)` starts all the schedules again.

    A step whose loss or gradient is not finite changes no trainable weight, and `fit` then raises
    `DivergenceError`.

    Args:
        rates: For each part named, a factor on the optimizer's step: a number or a `Schedule`.
        clip_norm: The largest gradient norm of each part.
        seed: Seeds the noise of training.
        columns: The names of x's columns. The first `fit` on a DataFrame sets them.

    Example:
        >>> class Density(ck.training.Model):
        ...     term_names = ("nll",)
        ...     parts = {}
        ...     def build(self, shape):
        ...         self.mean = self.add_weight((), "zeros")
        ...     def call(self, x):
        ...         return (x - self.mean) ** 2 / 2
        ...     def loss_terms(self, x, seed, training):
        ...         return {"nll": self(x)}
        >>> model = Density()
        >>> model.compile(keras.optimizers.SGD(1.0), run_eagerly=True)
        >>> model.fit(np.array([1.0, 3.0], "float32"), verbose=0).history["nll"], float(model.mean)
        ([2.5], 2.0)
    """

    varying_shapes = False
    """Whether batches differ in shape. Keras would trace again as it met each free axis."""

    train_function: Any
    test_function: Any

    def __init__(
        self,
        rates: Mapping[str, float | Schedule] | None = None,
        clip_norm: float | None = None,
        seed: int | None = None,
        columns: Columns = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.rates = dict(rates or {})
        self.clip_norm = clip_norm
        self.seed = seed
        self.columns = columns
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.progress = self._add_scalar("progress", 0.0)
        self.progress_per_step = self._add_scalar("progress_per_step", 1 / UNKNOWN_LENGTH_STEPS)
        self.term_means: Mapping[str, keras.metrics.Mean] = MappingProxyType({})
        self.position: DataPosition | None = None  # As of the last checkpoint.
        self.engine, self.seeker = Engine(self), EpochSeeker(self)
        self.traced = functools.cache(self._trace)
        self._xla_choice: bool | str = "auto"

    def __setattr__(self, name: str, value: Any) -> None:
        """A graph keeps the settings that it was traced with, so a new setting drops the graphs."""
        changed = name in self._argument_names() and value is not getattr(self, name, None)
        super().__setattr__(name, value)
        if changed and self.built:
            self.drop_graphs()

    def drop_graphs(self) -> None:
        """Have the steps and the compiled methods traced anew."""
        self.traced.cache_clear()
        self.test_function = self.predict_function = None
        if self.train_function is not None:  # A callback may be doing this during `fit`.
            self.make_train_function(force=True)

    @property
    def term_names(self) -> Sequence[str]:
        """The keys of `loss_terms`."""
        raise NotImplementedError

    @property
    def parts(self) -> Mapping[str, Any]:
        """The layer, or list of layers, behind each name that `rates` and `clip_norm` act on."""
        raise NotImplementedError

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        """The terms for one batch, each a scalar or a value a row."""
        raise NotImplementedError

    def term_weights(self, progress: Tensor) -> Mapping[str, Tensor]:
        """The weight of each term that does not weigh 1. Evaluation uses the final weights."""
        return {}

    def split_sample_weight(self, data: Any) -> tuple[Any, Tensor | None]:
        """What `loss_terms` gets of a batch, which is x or (x, y), and any sample weights."""
        if not isinstance(data, tuple) or len(data) > 3:
            return data, None
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        if isinstance(y, dict) and _NO_Y in y:
            return x, y[_NO_Y]
        return x if y is None else (x, y), sample_weight

    @property
    def warm_up(self) -> float:
        """The progress before which the loss is not yet the model's own, and so no guide."""
        settings = (getattr(self, name, None) for name in self._argument_names())
        ends = [setting.points[-1][0] for setting in settings if isinstance(setting, Schedule)]
        return max((end for end in ends if end < 1), default=0.0)

    @property
    def steps_taken(self) -> int:
        """The optimizer's count of updates."""
        return as_number(self.optimizer.iterations)

    @property
    def workers(self) -> Workers:
        """The processes that train this model together."""
        return self.engine.workers

    @property
    def metrics(self) -> list[keras.Metric]:
        return [*super().metrics, *self.term_means.values()]

    @override
    def compile(self, optimizer: Any = "adam", *args: Any, **kwargs: Any) -> None:
        """As in Keras, but with no `loss` or `metrics`: the terms are both."""
        options = by_keyword(keras.Model.compile, (optimizer, *args), kwargs)
        if any(map(options.get, ("loss", "loss_weights", "metrics", "weighted_metrics"))):
            raise ValueError(
                f"{type(self).__name__} brings its own loss and metrics, and takes the weights of "
                f"{', '.join(self.term_names)} in its constructor."
            )
        if unknown := self.rates.keys() - self.parts.keys():
            raise ValueError(f"`rates` names {sorted(unknown)}; the parts are {list(self.parts)}.")
        self._xla_choice = options.pop("jit_compile", "auto")

        def compile(jit_compile: bool | str) -> None:
            keras.Model.compile(self, jit_compile=jit_compile, **options)
            # Read-only, so that Keras does not track it: a built model takes no new state.
            self.term_means = MappingProxyType({n: keras.metrics.Mean(n) for n in self.term_names})

        self.engine.compile(compile, self._xla_choice)
        self.traced.cache_clear()

    @override
    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """As in Keras. Pass a `Pace` callback with `seconds` to train for a given time."""
        options = fit_arguments(args, kwargs)
        self.columns = self.columns or self._named_columns(options.get("x"))
        size = options.get("batch_size")
        options |= self._keras_inputs(options, size, training=True)
        if (held_out := options.get("validation_data")) is not None:
            parts = held_out if isinstance(held_out, tuple | list) else [held_out]
            given = dict(zip(DATA, parts, strict=False))
            inputs = self._keras_inputs(given, options.get("validation_batch_size") or size, False)
            options["validation_data"] = tuple(inputs.values())

        listed = options.pop("callbacks", None) or []
        callbacks = keras.tree.flatten(getattr(listed, "callbacks", listed))
        pace = next((callback for callback in callbacks if isinstance(callback, Pace)), None)
        if pace is None:
            callbacks.insert(0, pace := Pace())
        pace.prepare(options, callbacks)
        if not pace.resumes:
            self._begin_training(anew=not options.get("initial_epoch"))
        # These come last, to see what the other callbacks have done.
        callbacks.append(WarmUp(pace, callbacks[:]))
        callbacks.sort(key=lambda callback: isinstance(callback, Saver))
        with contextlib.ExitStack() as guards:
            guards.callback(begin_at, self, None)
            for callback in callbacks:
                if isinstance(callback, Saver):
                    guards.enter_context(callback.guarding(self, pace))
            history = super().fit(callbacks=callbacks, **options)
        self.progress.assign(min(as_number(self.progress), 1.0))
        return history

    @override
    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        options = by_keyword(keras.Model.evaluate, args, kwargs)
        inputs = self._keras_inputs(options, options.get("batch_size"), training=False)
        return super().evaluate(**options | inputs)

    @override
    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(self._features(x), *args, **kwargs)

    @override
    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, **kwargs: Any
    ) -> Any:
        self._begin_training(anew=False)
        return super().train_on_batch(*self._as_batch(x, y, sample_weight), **kwargs)

    @override
    def test_on_batch(self, x: Any, y: Any = None, sample_weight: Any = None, **kwargs: Any) -> Any:
        return super().test_on_batch(*self._as_batch(x, y, sample_weight), **kwargs)

    @override
    def predict_on_batch(self, x: Any) -> Any:
        return super().predict_on_batch(self._features(x))

    @override
    def train_step(self, *state_and_data: Any) -> Any:
        return self.engine.run_step(functools.partial(step.train_step, self), True, *state_and_data)

    @override
    def test_step(self, *state_and_data: Any) -> Any:
        return self.engine.run_step(functools.partial(step.test_step, self), False, *state_and_data)

    @override
    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            super().make_train_function(force=True)
            self.train_function = self.engine.step_function(self.train_function, True)

    @override
    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            super().make_test_function(force=True)
            self.test_function = self.engine.step_function(self.test_function, False)

    @override
    def save(self, *args: Any, **kwargs: Any) -> None:
        """As in Keras. One worker can do so alone, also inside a strategy's scope."""
        self.engine.save(functools.partial(super().save, *args, **kwargs))

    @override
    def get_compile_config(self) -> dict[str, Any]:
        """Keras would keep what "auto" came to, and so leave XLA off after a move to a GPU."""
        config = super().get_compile_config()
        return config and config | {"jit_compile": self._xla_choice}

    @override
    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras would leave a model with its own `compile` without its optimizer on loading."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    @override
    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | {"format_version": FORMAT_VERSION}
        return config if self.columns else {k: v for k, v in config.items() if k != "columns"}

    @classmethod
    @override
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        pop_format(config)
        return super().from_config(config)

    @override
    def save_own_variables(self, store: Any) -> None:
        """Keras alone would drop the seeds, and a loaded model would draw its old noise again."""
        super().save_own_variables(store)
        store["seeds"] = np.array([ops.convert_to_numpy(s) for s in seed_states(self)], "int64")
        if self.position is not None:
            store["place"] = np.array([self.position.epoch, self.position.batch])

    @override
    def load_own_variables(self, store: Any) -> None:
        values = {name: store[name] for name in store.keys()}  # noqa: SIM118 - it is no dict
        seeds, position = values.pop("seeds", []), values.pop("place", None)
        super().load_own_variables(values)
        self.position = None if position is None else DataPosition(*map(int, position))
        # Weights may come from a model that differs in layers without any, such as dropout.
        if len(seeds) == len(states := seed_states(self)):
            for state, seed in zip(states, seeds, strict=True):
                state.assign(seed.astype(state.dtype))

    def _named_columns(self, x: Any) -> Columns:
        """The columns to keep, of the x of a first `fit`."""
        return None if isinstance(x, Mapping) else column_names(x)

    def _features(self, x: Any) -> Any:
        """x with a DataFrame's columns in the model's order."""
        return x if isinstance(x, Mapping) else by_name(x, self.columns)

    def _as_batch(self, x: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """The user's arrays, checked and in the form that `loss_terms` takes."""
        if y is None and sample_weight is not None:
            y = {_NO_Y: sample_weight}  # Keras would drop weights that come without a y.
        return self._features(x), y, sample_weight

    def _keras_inputs(
        self, given: Mapping[str, Any], size: int | None, training: bool
    ) -> dict[str, Any]:
        """The x, y and sample_weight to hand to Keras. Its own result must pass unchanged."""
        if self.varying_shapes:  # Such batches can only come in a pipeline.
            return {"x": given["x"]}
        return dict(zip(DATA, self._as_batch(*map(given.get, DATA)), strict=True))

    def _begin_training(self, anew: bool) -> None:
        """Rates that have decayed would leave the model as it is, so they decay once more."""
        progress = as_number(self.progress)
        starts = [rate.decay_start for rate in self.rates.values() if isinstance(rate, Schedule)]
        decaying = progress > max(min(starts, default=1), self.warm_up)
        if progress - (progress > 1) > _NEARLY_DONE or (anew and decaying):
            self.progress.assign(_JUST_PAST_THE_END)

    def _trace(self, name: str, jit_compile: bool = False, **settings: Any) -> Callable[..., Any]:
        """A method of tensors, compiled as the training step is. `traced` keeps the results."""
        method = functools.partial(getattr(self, name), **settings)
        if self.run_eagerly:
            return lambda *inputs: method(*keras.tree.map_structure(ops.convert_to_tensor, inputs))
        jit_compile = jit_compile and self._xla_choice is not False
        return compiled(method, self, jit_compile=jit_compile, varying=self.varying_shapes)

    def _add_scalar(self, name: str, value: float) -> keras.Variable:
        start = keras.initializers.Constant(value)
        options = {"trainable": False, "autocast": False, "aggregation": "only_first_replica"}
        return self.add_weight((), start, dtype="float32", name=name, **options)
