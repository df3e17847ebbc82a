"""The backend on TensorFlow. `on_jax` has the same functions; they are documented here."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, override

import keras
import tensorflow as tf
import tensorflow_probability as tfp

from cyclekeras.backend import strategies
from cyclekeras.backend.engine import SingleReplica, seed_states
from cyclekeras.backend.keras_private import skip_gradient_exchange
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


def exact_matmul(left: Tensor, right: Tensor) -> Tensor:
    """A matrix product that a GPU does not round to TF32's ten bits, nor its derivatives."""
    rounds = tf.config.experimental.tensor_float_32_execution_enabled()
    if not (rounds and left.dtype == "float32" and tf.config.list_physical_devices("GPU")):
        return keras.ops.matmul(left, right)
    # TensorFlow's only switch is for the whole process, but float64 is never rounded.
    return tf.cast(tf.matmul(tf.cast(left, tf.float64), tf.cast(right, tf.float64)), tf.float32)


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


class Engine(SingleReplica):
    """Runs a model's steps, which assign to variables, under the strategy that it was made in."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._strategy = tf.distribute.get_strategy() if tf.distribute.has_strategy() else None

    @property
    @override
    def workers(self) -> Workers:
        return strategies.workers_of(self.model.distribute_strategy)

    @override
    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return super().scope() if self._strategy is None else self._strategy.scope()

    @override
    def compile(self, compile: Callable[..., None], jit_compile: bool | str) -> None:
        has_gpu = bool(tf.config.list_physical_devices("GPU"))
        # Where Keras turns XLA down for a GPU, that GPU may be unable to run it.
        self._fuses = jit_compile == "auto" and not has_gpu
        if self._strategy is None:
            return compile(jit_compile=jit_compile)
        with self.scope(), tf.variable_creator_scope(strategies.unshared):
            # Keras gives up XLA under a strategy. Ours compiles each replica's share on its own.
            compile(jit_compile=has_gpu if jit_compile == "auto" else jit_compile)
        optimizer = self.model.optimizer
        return skip_gradient_exchange(getattr(optimizer, "inner_optimizer", optimizer))

    @override
    def save(self, save: Callable[[], None]) -> None:
        if not tf.distribute.has_strategy():
            return save()
        # Keras makes a throwaway optimizer, whose variables would wait for the other workers.
        # A new thread is outside every scope.
        with ThreadPoolExecutor(1) as outside:
            return outside.submit(save).result()

    @override
    def step_function(self, stock: Callable[..., Any], training: bool) -> Callable[..., Any]:
        model = self.model
        if self._strategy is not None:
            step = model.train_step if training else model.test_step
            build = functools.partial(self._build, training=training)
            return strategies.step_function(
                self._strategy, step, build, model.steps_per_execution, model.run_eagerly
            )
        plain_graph = not (model.run_eagerly or model.jit_compile or model.steps_per_execution > 1)
        traced = stock
        if model.varying_shapes and plain_graph:
            # Read inside the graph, batches have the pipeline's declared shapes and share a trace.
            traced = tf.function(lambda batches: stock([batches.get_next()]), autograph=False)

        def run(batches: Any) -> Any:
            if not hasattr(batches, "element_spec"):
                return stock(batches)
            # Variables that are made while the step is traced would have it traced twice.
            self._build(batches.element_spec, training)
            return traced(batches)

        return run

    @override
    def over_replicas(self, compute: Callable[[Any], Any], data: Any) -> tuple[Any, Tensor]:
        if self._strategy is None:
            return super().over_replicas(compute, data)
        if self.model.jit_compile:
            compute = tf.function(compute, jit_compile=True, autograph=False)
        return strategies.replica_mean(compute, data, seed_states(self.model))

    @override
    def fused(self, update: Callable[..., None], *inputs: Any) -> None:
        if self._fuses and not (tf.executing_eagerly() or tf.distribute.has_strategy()):
            update = tf.function(update, jit_compile=True, autograph=False)
        update(*inputs)

    def run_step(self, step: Callable[[Any], Any], training: bool, data: Any) -> dict[str, Tensor]:
        """Keras's `train_step` or `test_step`, from a function of the batch."""
        self._build(data, training)
        return step(data)

    def differentiate(self, objective: Callable[[], tuple[Tensor, Any]]) -> tuple[Any, list[Any]]:
        """For `objective() -> (loss, report)`, the report and the loss's gradients."""
        with tf.GradientTape() as tape:
            loss, report = objective()
        variables = [variable.value for variable in self.model.trainable_variables]
        gradients = tape.gradient(loss, variables, unconnected_gradients=_ZERO)
        return report, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def apply(self, gradients: Sequence[Tensor]) -> None:
        """One step of the optimizer."""
        self.model.optimizer.apply(gradients, self.model.trainable_variables)

    def _build(self, data: Any, training: bool) -> None:
        model = self.model
        if model.built and (model.optimizer.built or not training):
            return
        inputs = keras.utils.unpack_x_y_sample_weight(data)[0]
        with tf.init_scope():
            if not model.built:
                model.build(keras.tree.map_structure(lambda x: (None, *x.shape[1:]), inputs))
            if training and not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
