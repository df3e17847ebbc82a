"""`fit`, `evaluate` and `predict` on strings, which `GraphText` and UMT share."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras

from cyclekeras.backend import as_pipeline
from cyclekeras.errors import InputError
from cyclekeras.graph_text.inputs import BATCH_SIZE, Collections
from cyclekeras.training.arguments import (
    by_keyword,
    is_pipeline,
    refuse_for_two_collections,
    split_off,
)


def fit_options(
    model: Any,
    args: Any,
    kwargs: Any,
    pairs: Any = None,
    prepare: Callable[[Any, Collections], Collections] | None = None,
) -> dict[str, Any]:
    """The arguments of `fit`, with texts, graphs and pairs turned into pipelines of batches.

    Args:
        prepare: Gets the model and the training data first, and gives the data to train on.
    """
    refuse_for_two_collections(options := by_keyword(keras.Model.fit, args, kwargs))
    data = _collected(options.get("x"), options.pop("y", None), pairs)
    held_out, size = options.get("validation_data"), options.get("batch_size")
    if held_out is not None:
        held_out = _collected(*held_out if isinstance(held_out, tuple | list) else [held_out])
    if isinstance(data, Collections):
        if held_out is None and (share := options.pop("validation_split", 0)):
            splits = (split_off(side, share) if len(side) else (side, side) for side in data.sides)
            data, held_out = (Collections(*sides) for sides in zip(*splits, strict=True))
        data = prepare(model, data) if prepare else data
        options["steps_per_epoch"] = options.get("steps_per_epoch") or model.epoch_steps(data, size)
        # A later call must not begin with the same batches again.
        seed = (model.seed or 0) + model.steps_taken
        data = as_pipeline(_batches(model, data, size, seed), varying=True)
    held_out = _one_pass(model, held_out, options.get("validation_batch_size") or size)
    return options | {"x": data, "validation_data": held_out, "shuffle": False}


def evaluate_options(model: Any, args: Any, kwargs: Any, pairs: Any = None) -> dict[str, Any]:
    """The same for `evaluate`."""
    refuse_for_two_collections(options := by_keyword(keras.Model.evaluate, args, kwargs))
    data = _collected(options.get("x"), options.pop("y", None), pairs)
    return options | {"x": _one_pass(model, data, options.get("batch_size"))}


def one_batch(model: Any, x: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """For `train_on_batch` and `test_on_batch`. Integer features pass as they are."""
    if _is_encoded(x):
        return x, y, sample_weight
    refuse_for_two_collections({"sample_weight": sample_weight})
    data = Collections.of(x, y)
    batch = next(iter(_batches(model, data, max(map(len, data.sides)), seed=0)))
    return keras.utils.unpack_x_y_sample_weight(batch)


def check_predict_options(args: Any, kwargs: Any) -> None:
    """Decoding chooses its own batches, so there are none to count or to call back about."""
    options = by_keyword(keras.Model.predict, (None, *args), kwargs)
    if unused := [name for name in options.keys() - {"batch_size", "verbose"} if options[name]]:
        raise InputError(f"`predict` writes a text for every graph, and takes no `{unused[0]}`")


def _batches(model: Any, data: Collections, size: int | None, seed: int) -> Any:
    paired = {"pairs": data.pairs} if data.pairs else {}
    return model.batches(data.texts, data.graphs, size or BATCH_SIZE, seed, **paired)


def _one_pass(model: Any, data: Any, size: int | None) -> Any:
    if not isinstance(data, Collections):
        return data
    batches = itertools.islice(_batches(model, data, size, seed=0), model.epoch_steps(data, size))
    return as_pipeline(list(batches), varying=True)


def _collected(x: Any, y: Any = None, pairs: Any = None) -> Any:
    """`Collections`, unless x is already a pipeline of the features that `batches` gives."""
    first = x.element_spec if is_pipeline(x) else None
    if isinstance(x, Iterator):
        first = next(x)
        x = (element for element in itertools.chain([first], x))
    encoded = _is_encoded(first) or isinstance(x, keras.utils.PyDataset)
    return x if encoded else Collections.of(x, y, pairs)


def _is_encoded(batch: Any) -> bool:
    first = batch[0] if isinstance(batch, tuple) and batch else batch
    return isinstance(first, dict) and "entity_words" in first
