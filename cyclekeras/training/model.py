"""The base model: named loss terms in, a Keras training and test step out."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import Configurable, DataPosition, Seed, Tensor, Trainer, as_seed
from cyclekeras.serving.exportable import Exportable
from cyclekeras.training.callbacks.checkpoint import Saver
from cyclekeras.training.callbacks.pace import UNKNOWN_LENGTH_STEPS, Pace
from cyclekeras.training.schedule import Schedule, value_at
from cyclekeras.training.storage import FORMAT_VERSION, pop_format


class Model(Configurable, Exportable, Trainer):
    """A Keras model whose loss is a weighted sum of named terms, each reported as a metric.

    A subclass gives `term_names`, `loss_terms`, `parts`, `build` and `call` (what `predict`
    returns), and may give `term_weights` and `endpoints`. It needs no loss in `compile`.

    `progress` runs from 0 to 1 over the first `fit` and drives every `Schedule`. A later `fit`
    goes on from where it stands; `model.progress.assign(0)` starts the schedules again.

    A step whose loss or gradient is not finite changes no trainable weight, and `fit` then raises
    `DivergenceError`.

    Args:
        rates: For each part named, a factor on the optimizer's step: a number or a `Schedule`.
        clip_norm: The largest gradient norm of each part.
        seed: Seeds the noise of training.
    """

    def __init__(
        self,
        rates: Mapping[str, float | Schedule] | None = None,
        clip_norm: float | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.rates = dict(rates or {})
        self.clip_norm = clip_norm
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.progress = self._add_scalar("progress", 0.0)
        self.progress_per_step = self._add_scalar("progress_per_step", 1 / UNKNOWN_LENGTH_STEPS)
        self.term_means: dict[str, keras.metrics.Mean] = {}
        self.position: DataPosition | None = None  # In the data, as of the last checkpoint.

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

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """As in Keras, but with no `loss` or `metrics`: the terms are both."""
        if kwargs.get("loss") is not None or kwargs.get("metrics"):
            raise ValueError(f"{type(self).__name__} brings its own loss and metrics.")
        if unknown := self.rates.keys() - self.parts.keys():
            raise ValueError(f"`rates` names {sorted(unknown)}; the parts are {list(self.parts)}.")
        self._xla_choice = kwargs.get("jit_compile", "auto")
        with self._compiling():
            super().compile(optimizer=optimizer, **kwargs)
            self._tracker.unlock()
            self.term_means = self.term_means or {n: keras.metrics.Mean(n) for n in self.term_names}

    def get_compile_config(self) -> dict[str, Any]:
        """Keras would keep what "auto" came to, and so leave XLA off after a move to a GPU."""
        config = super().get_compile_config()
        return config and config | {"jit_compile": self._xla_choice}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras would leave a model with its own `compile` without its optimizer on loading."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"format_version": FORMAT_VERSION}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        pop_format(config)
        return super().from_config(config)

    def save_own_variables(self, store: Any) -> None:
        """Keras alone would drop the seeds, and a loaded model would draw its old noise again."""
        super().save_own_variables(store)
        store["seeds"] = np.array([ops.convert_to_numpy(s) for s in self.seed_states], "int64")
        if self.position is not None:
            store["place"] = np.array([self.position.epoch, self.position.batch])

    def load_own_variables(self, store: Any) -> None:
        values = {name: store[name] for name in store.keys()}  # noqa: SIM118 - it is no dict
        seeds, place = values.pop("seeds", []), values.pop("place", None)
        super().load_own_variables(values)
        self.position = None if place is None else DataPosition(*map(int, place))
        # Weights may come from a model that differs in layers without any, such as dropout.
        if len(seeds) == len(self.seed_states):
            for state, seed in zip(self.seed_states, seeds, strict=True):
                state.assign(seed.astype(state.dtype))

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """As in Keras. Pass a `Pace` callback with `seconds` to train for a given time."""
        callbacks = keras.tree.flatten(kwargs.pop("callbacks", None) or [])
        pace = next((callback for callback in callbacks if isinstance(callback, Pace)), None)
        if pace is None:
            callbacks.insert(0, pace := Pace())
        # Savers come last, to see what the other callbacks have done.
        callbacks.sort(key=lambda callback: isinstance(callback, Saver))
        with contextlib.ExitStack() as guards:
            for callback in callbacks:
                if isinstance(callback, Saver):
                    guards.enter_context(callback.guarding(self, pace))
            return super().fit(*args, callbacks=callbacks, **kwargs)

    def _add_scalar(self, name: str, value: float) -> keras.Variable:
        start = keras.initializers.Constant(value)
        options = {"trainable": False, "autocast": False, "aggregation": "only_first_replica"}
        return self.add_weight((), start, dtype="float32", name=name, **options)

    def _objective(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        self._clear_losses()
        alone = isinstance(data, tuple) and len(data) == 1
        terms = self.loss_terms(data[0] if alone else data, seed, training)
        terms = {name: ops.mean(ops.cast(term, "float32")) for name, term in terms.items()}
        weights = self.term_weights(ops.convert_to_tensor(self.progress if training else 1.0))
        loss = sum(weights.get(name, 1.0) * term for name, term in terms.items())
        loss += sum(ops.sum(ops.cast(penalty, "float32")) for penalty in self.losses)
        return {"loss": loss, **terms}

    def _assess(self, data: Any) -> dict[str, Tensor]:
        # Its own noise, so that validating does not change the course of training.
        rows_seen = ops.cast(self.term_means[self.term_names[0]].count, "int32")
        seed = as_seed(rows_seen)
        return self._report(*self._over_replicas(lambda x: self._objective(x, seed, False), data))

    def _learn(self, data: Any) -> dict[str, Tensor]:
        (terms, gradients), rows = self._over_replicas(self._terms_and_gradients, data)
        terms["loss"] = self._descend(terms["loss"], gradients)
        self.progress.assign(ops.minimum(self.progress + self.progress_per_step, 1.0))
        return self._report(terms, rows)

    def _terms_and_gradients(self, data: Any) -> tuple[dict[str, Tensor], list[Tensor]]:
        seed = as_seed(self.seed_generator)

        def scaled_objective() -> tuple[Tensor, dict[str, Tensor]]:
            terms = self._objective(data, seed, training=True)
            return self.optimizer.scale_loss(terms["loss"]), terms

        return self._differentiate(scaled_objective)

    def _descend(self, loss: Tensor, gradients: list[Tensor]) -> Tensor:
        """Update the weights. Returns the loss, or NaN if the step had to be left out."""
        part_of = {
            id(variable): name
            for name, part in self.parts.items()
            for layer in (part if isinstance(part, list) else [part])
            for variable in getattr(layer, "variables", ())
        }
        owners = [part_of.get(id(variable), "") for variable in self.trainable_variables]
        squares = dict.fromkeys(owners, 0.0)
        for owner, gradient in zip(owners, gradients, strict=True):
            squares[owner] += ops.sum(ops.square(gradient))
        # Loss scaling overflows on purpose, and has to see that to lower its scale.
        scaling = isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer)
        healthy = ops.isfinite(loss if scaling else loss + sum(squares.values()))
        limit = self.optimizer.scale_loss(float(self.clip_norm or 0))
        clips = {
            owner: limit / ops.maximum(ops.sqrt(square), limit) if self.clip_norm else 1.0
            for owner, square in squares.items()
        }
        rates = {owner: value_at(self.rates.get(owner, 1.0), self.progress) for owner in squares}

        def update(gradients: list[Tensor], clips: Any, rates: Any, healthy: Tensor) -> None:
            before = [ops.copy(variable) for variable in self.trainable_variables]
            pairs = zip(owners, gradients, strict=True)
            self._apply([ops.where(healthy, g * clips[owner], 0.0) for owner, g in pairs])
            # Adam ignores the scale of a gradient, so a rate has to act on the step itself.
            for owner, variable, old in zip(owners, self.trainable_variables, before, strict=True):
                variable.assign(old + ops.where(healthy, rates[owner], 0.0) * (variable - old))

        self._fused(update, gradients, clips, rates, healthy)
        return ops.where(healthy, loss, float("nan"))

    def _report(self, terms: dict[str, Tensor], rows: Tensor) -> dict[str, Tensor]:
        for metric in (self._loss_tracker, *self.term_means.values()):
            metric.update_state(terms[metric.name], sample_weight=rows)
        return self.get_metrics_result()
