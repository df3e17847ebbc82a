"""The backend on TensorFlow. `on_jax` has the same functions; they are documented here."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import tensorflow as tf
import tensorflow_probability as tfp

from cyclekeras.backend import strategies
from cyclekeras.backend.resumable import Resumable
from cyclekeras.backend.strategies import cluster_scope, current_workers
from cyclekeras.backend.types import Tensor
from cyclekeras.backend.workers import Workers

__all__ = ["cluster_scope", "current_workers", "tfp"]

_ZERO = tf.UnconnectedGradients.ZERO


def split(seed: Tensor, count: int) -> Tensor:
    """Derive seeds, a row each."""
    return tf.stack(tfp.random.split_seed(seed, count))


def vjp(function: Callable[..., Tensor], *inputs: Tensor) -> tuple[Tensor, Callable[..., Any]]:
    """Return `function(*inputs)` and a map from its cotangent to a tuple of the inputs'."""
    # Fresh tensors, so that a use of the same tensor through a closure counts as a constant.
    inputs = tf.nest.map_structure(tf.identity, inputs)
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        outputs = function(*inputs)
    return outputs, lambda cotangent: tape.gradient(outputs, inputs, cotangent, _ZERO)


def grad(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The gradient of the sum of `function`'s output: a row each, where rows are independent."""
    return lambda inputs: vjp(function, inputs)[1](None)[0]


def fold(step: Callable[[Any, Any], Any], state: Any, inputs: Any) -> Any:
    """Apply `state = step(state, row)` down the first axis of `inputs`. Differentiable."""
    length = keras.ops.shape(tf.nest.flatten(inputs)[0])[0]
    rows = tf.nest.map_structure(
        lambda x: tf.TensorArray(x.dtype, length, element_shape=x.shape[1:]).unstack(x), inputs
    )
    return tf.while_loop(
        lambda index, _: index < length,
        lambda index, state: (
            index + 1,
            step(state, tf.nest.map_structure(lambda row: row.read(index), rows)),
        ),
        (0, state),
        maximum_iterations=length,
    )[1]


def scan(step: Callable[[Any, Any], Any], state: Any, inputs: Any, reverse: bool = False) -> Any:
    """Like `fold`, but return the state after every step, stacked in the order of `inputs`."""
    return tf.scan(step, inputs, state, reverse=reverse)


def while_loop(proceed: Callable[[Any], Tensor], step: Callable[[Any], Any], state: Any) -> Any:
    """Apply `state = step(state)` while `proceed(state)`. Not differentiable."""

    def keep_shapes(state: Any) -> list[Any]:
        return [tf.nest.map_structure(lambda a, b: tf.ensure_shape(a, b.shape), step(state), state)]

    # Cut off on both sides, or an open tape would make the loop store every intermediate.
    state = tf.nest.map_structure(tf.stop_gradient, state)
    return tf.nest.map_structure(tf.stop_gradient, tf.while_loop(proceed, keep_shapes, [state])[0])


def compiled(
    function: Callable[..., Any],
    *layers: keras.Layer,
    jit_compile: bool = False,
    varying: bool = False,
) -> Callable[..., Any]:
    """Compile a function of tensors that reads the current weights of `layers`.

    `jit_compile` asks TensorFlow for XLA. JAX always uses it. With `varying`, TensorFlow traces
    once, for inputs of any size.
    """
    graph = tf.function(function, jit_compile=jit_compile, reduce_retracing=True, autograph=False)
    traces: list[Any] = []

    def run(*inputs: Any) -> Any:
        inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)
        if varying and not traces:
            traces.append(graph.get_concrete_function(*_specs(inputs, varying)))
        return (traces[0] if varying else graph)(*inputs)

    return run


def _specs(example: Any, varying: bool) -> Any:
    return tf.nest.map_structure(
        lambda x: tf.TensorSpec([None] * len(x.shape) if varying else x.shape, x.dtype), example
    )


def as_pipeline(batches: Iterable[Any], varying: bool = False) -> Any:
    """Make nests of NumPy arrays fit for `fit`. With `varying`, any axis may change its size.

    Keras would infer fixed sizes from the first two batches, and fail on a later one. A list
    can be gone through again, as validation data must.
    """
    first = next(rest := iter(batches))
    source = batches if isinstance(batches, list) else itertools.chain([first], rest)
    dataset = tf.data.Dataset.from_generator(
        lambda: source, output_signature=_specs(first, varying)
    )
    if isinstance(batches, list):
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(len(batches)))
    # Nothing needs tuning, and closing the iterator would wait up to a minute for the tuner.
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)


class Trainer(Resumable):
    """Runs a model's `_learn` and `_assess`, which assign to variables, as its Keras steps."""

    varying_shapes = False
    """Whether batches differ in shape. Keras would trace again as it met each free axis."""

    @property
    def workers(self) -> Workers:
        return strategies.workers_of(self.distribute_strategy)

    def replica_scope(self) -> contextlib.AbstractContextManager[Any]:
        strategy = self._distribute_strategy
        return super().replica_scope() if strategy is None else strategy.scope()

    def save(self, *args: Any, **kwargs: Any) -> None:
        """As in Keras. One worker can do so alone, also inside a strategy's scope."""
        if not tf.distribute.has_strategy():
            return super().save(*args, **kwargs)
        # Keras makes a throwaway optimizer, whose variables would wait for the other workers.
        # A new thread is outside every scope.
        with ThreadPoolExecutor(1) as outside:
            return outside.submit(super().save, *args, **kwargs).result()

    @contextlib.contextmanager
    def _compiling(self) -> Iterator[None]:
        """Wraps the making of the optimizer and the metrics."""
        if self._distribute_strategy is None:
            yield
            return
        with self.replica_scope(), tf.variable_creator_scope(strategies.unshared):
            yield
        # The gradients that it gets are already the same on every replica.
        optimizer: Any = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        optimizer._all_reduce_sum_gradients = list

    def _resolve_auto_jit_compile(self) -> bool:
        # Keras gives up XLA under a strategy. Ours compiles each replica's share on its own.
        if self._distribute_strategy is not None and tf.config.list_physical_devices("GPU"):
            return all(layer.supports_jit for layer in self._flatten_layers())
        return super()._resolve_auto_jit_compile()

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """Under a strategy Keras would use up a batch here. The first step builds instead."""
        self._remember(iterator)

    def _make_function(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        if self._distribute_strategy is None:
            return super()._make_function(step)

        def prepare(data: Any) -> None:
            with self.replica_scope():
                self._build_outside_graph(data, training=step == self.train_step)

        return strategies.step_function(
            self.distribute_strategy, step, prepare, self.steps_per_execution, self.run_eagerly
        )

    def _over_replicas(self, compute: Any, data: Any) -> tuple[Any, Tensor]:
        if self._distribute_strategy is None:
            return super()._over_replicas(compute, data)
        if self.jit_compile:
            compute = tf.function(compute, jit_compile=True, autograph=False)
        return strategies.replica_mean(compute, data, self.seed_states)

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            super().make_train_function(force)
            self.train_function: Any = self._traced_once(self.train_function)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            super().make_test_function(force)
            self.test_function: Any = self._traced_once(self.test_function)

    def _traced_once(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Read the iterator inside the graph, which then has the pipeline's declared shapes."""
        if not self.varying_shapes or self.run_eagerly or self.jit_compile:
            return function
        if self.steps_per_execution > 1 or self._distribute_strategy is not None:
            return function  # These do so themselves.
        return tf.function(lambda iterator: function([iterator.get_next()]), autograph=False)

    def train_step(self, data: Any) -> dict[str, Tensor]:
        self._build_outside_graph(data, training=True)
        return self._learn(data)

    def test_step(self, data: Any) -> dict[str, Tensor]:
        self._build_outside_graph(data, training=False)
        return self._assess(data)

    def _build_outside_graph(self, data: Any, training: bool) -> None:
        # A variable made inside the step would have it traced a second time.
        inputs = keras.utils.unpack_x_y_sample_weight(data)[0]
        with tf.init_scope():
            if not self.built:
                self.build(keras.tree.map_structure(lambda x: (None, *x.shape[1:]), inputs))
            if training and not self.optimizer.built:
                self.optimizer.build(self.trainable_variables)

    def _differentiate(self, objective: Callable[[], tuple[Tensor, Any]]) -> tuple[Any, list[Any]]:
        """For `objective() -> (loss, report)`, the report and the loss's gradients."""
        with tf.GradientTape() as tape:
            loss, report = objective()
        variables = [variable.value for variable in self.trainable_variables]
        gradients = tape.gradient(loss, variables, unconnected_gradients=_ZERO)
        return report, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _apply(self, gradients: Sequence[Tensor]) -> None:
        self.optimizer.apply(gradients, self.trainable_variables)

    def _fused(self, update: Callable[..., None], *inputs: Any) -> None:
        """Run elementwise work under XLA even in a plain graph: one pass over the weights."""
        if not (tf.executing_eagerly() or tf.distribute.has_strategy()):
            update = tf.function(update, jit_compile=True, autograph=False)
        update(*inputs)
