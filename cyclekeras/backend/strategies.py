"""Training under a `tf.distribute` strategy.

Keras's own loop fails on several workers, and lets each replica clip and judge its own gradient.
Here the replicas average their gradients and loss terms first. From then on they all hold the same
numbers, so the update and the metrics need no further exchange, and one worker can save alone.
"""

import contextlib
import functools
import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from cyclekeras.backend.types import Tensor
from cyclekeras.backend.workers import Workers
from cyclekeras.errors import InputError

# Far beyond the seeds that people give to neighbouring layers.
_SEED_STRIDE = 1_000_003


@contextlib.contextmanager
def cluster_scope() -> Iterator[None]:
    """The scope of the cluster that `TF_CONFIG` describes, if any. Enter it before any op runs."""
    if not os.environ.get("TF_CONFIG"):
        yield
        return
    try:
        if others := json.loads(os.environ["TF_CONFIG"])["cluster"].keys() - {"chief", "worker"}:
            raise ValueError(f"only a chief and workers can train, not {', '.join(sorted(others))}")
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG describes no usable cluster: {error!r}") from None
    try:
        with strategy.scope():
            yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        raise ConnectionError("lost a worker; repeat the command on each to resume") from error


def current_workers() -> Workers:
    """The workers of the strategy whose scope this is called in."""
    return workers_of(tf.distribute.get_strategy())


@functools.lru_cache(maxsize=1)
def workers_of(strategy: tf.distribute.Strategy) -> Workers:
    if strategy.num_replicas_in_sync == 1:
        return Workers()
    local_replicas = len(strategy.extended.worker_devices)
    if strategy.num_replicas_in_sync == local_replicas:
        return Workers()

    @tf.function(autograph=False)
    def add_up(values: Tensor) -> Tensor:
        first = strategy.experimental_distribute_values_from_function(
            lambda place: values * float(place.replica_id_in_sync_group % local_replicas == 0)
        )
        return strategy.reduce("SUM", first, axis=None)

    return Workers(strategy.extended.should_checkpoint, lambda x: add_up(tf.constant(x)).numpy())


def unshared(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
    """A variable creator for metrics that each replica keeps whole. Reading one asks no peer."""
    alone = {"synchronization": tf.VariableSynchronization.AUTO}
    return create(**options | alone | {"aggregation": tf.VariableAggregation.NONE})


def step_function(
    strategy: tf.distribute.Strategy,
    step: Callable[[Any], Any],
    prepare: Callable[[Any], None],
    steps: int,
    eager: bool,
) -> Callable[[Any], Any]:
    """A function that runs `step` on every replica for the next `steps` batches of an iterator."""
    graphs: dict[str, Any] = {}

    def on_replicas(data: Any) -> Any:
        return strategy.experimental_local_results(strategy.run(step, (data,)))[0]

    def run(iterator: Any) -> Any:
        # The pipeline's declared shapes, so that batches of any size share one trace.
        signature = [iterator.element_spec] if hasattr(iterator, "element_spec") else None
        logs, key = None, repr(signature)
        for data in itertools.islice(iterator, steps):
            if key not in graphs:
                with strategy.scope():
                    prepare(strategy.experimental_local_results(data)[0])
                graphs[key] = tf.function(on_replicas, signature, autograph=False)
            logs = (on_replicas if eager else graphs[key])(data)
        if logs is None:
            raise StopIteration
        return logs

    return run


def replica_mean(
    compute: Callable[[Any], Any], data: Any, seeds: Sequence[keras.Variable]
) -> tuple[Any, Tensor]:
    """The mean of `compute(data)` over the replicas, each weighed by its rows, and all rows."""
    replica = tf.distribute.get_replica_context()
    counts = tf.cast([tf.shape(part)[0] for part in tf.nest.flatten(data)], "float32")
    # A last short batch may leave a replica no rows. It computes on zeros, which count nothing.
    rows = tf.where(tf.reduce_min(counts) > 0, counts[0], 0.0)
    shift = tf.stack([replica.replica_id_in_sync_group * _SEED_STRIDE, 0])
    for state in seeds:
        state.assign_add(tf.cast(shift, state.dtype))
    result = compute(tf.nest.map_structure(_not_empty, data))
    for state in seeds:
        state.assign_sub(tf.cast(shift, state.dtype))
    weighed = [tf.where(rows > 0, rows * value, 0.0) for value in tf.nest.flatten(result)]
    *sums, rows = replica.all_reduce("SUM", [*weighed, rows])
    return tf.nest.pack_sequence_as(result, [value / rows for value in sums]), rows


def _not_empty(values: Tensor) -> Tensor:
    missing = tf.maximum(1 - tf.shape(values), 0)
    padded = tf.pad(values, tf.stack([0 * missing, missing], axis=1))
    return tf.ensure_shape(padded, [size or None for size in values.shape])
