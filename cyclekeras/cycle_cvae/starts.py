"""Trains several starts briefly, keeps the best, and sees whether the good ones agree."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import as_pipeline
from cyclekeras.cycle_cvae.clusters import seed_with_clusters
from cyclekeras.cycle_cvae.unpaired import Pairs, UnpairedBatches

STARTS = 4
START_STEPS = 300
_ROWS = 2048
_PARTS = 3
_LEAST_AGREEMENT = 0.8


class Start(NamedTuple):
    loss: float
    y: np.ndarray
    weights: list[np.ndarray]


def choose_start(
    model: Any,
    x: np.ndarray,
    y: np.ndarray,
    pairs: Pairs | None,
    starts: int,
    steps: int,
    batch_size: int,
    seed: int,
) -> dict[str, Any]:
    """Leaves the model at its best start, with its schedules and its optimizer unused."""
    random = np.random.default_rng(seed)
    probes = x[random.permutation(len(x))[:_ROWS]]
    with model.engine.scope():
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
    state = [*model.variables, *model.optimizer.variables]
    unused = _values(state)
    tried: list[Start] = []
    weights = _values(model.trainable_weights)
    for index in range(starts):
        _assign(state, unused)
        if index and not index % 2:
            # Shuffled, a kernel is another draw from its initializer.
            weights = [
                random.permutation(w.ravel()).reshape(w.shape) if w.ndim > 1 else w for w in weights
            ]
        _assign(model.trainable_weights, weights)
        if index % 2:
            _mirror(model.y_given_x)
        elif model.has_labels and y.ndim == 1 and model.y_given_x.head is not None:
            seed_with_clusters(model, probes, y, pairs, seed + index // 4, rival=index % 4 == 2)
        batches = UnpairedBatches(x, y, batch_size, seed, pairs=pairs)
        loss = _train_briefly(model, batches.endless(), steps)
        tried.append(
            Start(loss, model._in_chunks("_infer", probes), _values(model.trainable_weights))
        )
    best = min(tried, key=lambda start: start.loss)
    _assign(state, unused)
    _assign(model.trainable_weights, best.weights)
    bar = best.loss + _tolerance(x[0].size, model.has_labels)
    agreements = [agreement(best.y, s.y, model.has_labels) for s in tried if s.loss <= bar]
    return {
        "settled": min(agreements) >= _LEAST_AGREEMENT,
        "starts": starts,
        "equally_good": len(agreements),
        "least_agreement": min(agreements),
    }


def agreement(first: np.ndarray, second: np.ndarray, labels: bool) -> float:
    """The share of equal one-hot labels, or the correlation of values over all their columns."""
    if labels:
        return float(np.mean(first.argmax(axis=-1) == second.argmax(axis=-1)))
    first, second = (y - y.mean(axis=0) for y in (first, second))
    return float(np.sum(first * second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def _tolerance(size: int, labels: bool) -> float:
    """By how many nats an equally good start may lag, for rows of x with so many values.

    For values it is wide. A mapping that is more curved is slower to learn, but no less true.
    """
    return (0.5 if labels else min(size, 10)) + 0.02 * size


def _train_briefly(model: Any, batches: Iterator[Any], steps: int) -> float:
    """The mean loss of the last steps. The schedules stay at their beginning."""
    stand_still = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: model.progress_per_step.assign(0.0)
    )
    each = -(-steps // _PARTS // model.steps_per_execution) * model.steps_per_execution
    for length in (_PARTS - 1) * each, each:
        part = as_pipeline(itertools.islice(batches, length))
        history = model.fit(part, steps_per_epoch=length, callbacks=[stand_still], verbose=0)
    return history.history["loss"][-1]


def _mirror(y_given_x: keras.Layer) -> None:
    """A mapping's mirror image is its likeliest rival, so no search leaves it to chance."""
    kernel = [weight for weight in y_given_x.trainable_weights if len(weight.shape) > 1][-1]
    kernel.assign(-kernel.value)


def _values(variables: list[keras.Variable]) -> list[np.ndarray]:
    return [np.array(ops.convert_to_numpy(variable)) for variable in variables]


def _assign(variables: list[keras.Variable], values: list[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
