"""The arguments of Keras's `fit` and `evaluate`, by name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

from cyclekeras.errors import InputError

DATA = ("x", "y", "sample_weight")


def by_keyword(method: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments that a call of this method of `keras.Model` passes, each under its name."""
    names = list(inspect.signature(method).parameters)[1:]
    return dict(**dict(zip(names, args, strict=False)), **kwargs)


def fit_arguments(args: Any, kwargs: Any) -> dict[str, Any]:
    """With a `validation_split` carried out: the end of each collection, whatever its length."""
    options = by_keyword(keras.Model.fit, args, kwargs)
    share = options.pop("validation_split", 0)
    if not share or options.get("validation_data") is not None:
        return options
    kept, held_out = zip(*(split_off(options.get(name), share) for name in DATA), strict=True)
    return options | dict(zip(DATA, kept, strict=True)) | {"validation_data": held_out}


def refuse_for_two_collections(options: Mapping[str, Any]) -> None:
    """For models that shuffle two unpaired collections themselves."""
    if any(options.get(name) is not None for name in ("sample_weight", "class_weight")):
        raise InputError(
            "sample and class weights have no meaning for two unpaired collections; repeat the "
            "rows that should count more"
        )
    if (
        options.get("shuffle") is False
        and options.get("y") is not None
        and not is_pipeline(options["y"])
    ):
        raise InputError(
            "unpaired collections are always shuffled apart; leave out shuffle=False, and call "
            "keras.utils.set_random_seed to repeat a run"
        )


def is_pipeline(data: Any) -> bool:
    """Whether this is a `tf.data.Dataset`, told without importing TensorFlow."""
    return hasattr(data, "element_spec")


def spec_of_x(x: Any) -> Any:
    """x itself or, of a pipeline, what it declares for the x of a batch."""
    return keras.utils.unpack_x_y_sample_weight(x.element_spec)[0] if is_pipeline(x) else x


def pipeline_length(pipeline: Any) -> float:
    """The number of elements, counted in a pass over them if need be."""
    known = int(pipeline.cardinality())  # -1 is endless, -2 unknown
    return np.inf if known == -1 else sum(1 for _ in pipeline) if known == -2 else known


def split_off(rows: Any, share: float) -> tuple[Any, Any]:
    """The first rows, and this share of them from the end."""
    if rows is None:
        return None, None
    if is_pipeline(rows) or isinstance(rows, keras.utils.PyDataset) or not hasattr(rows, "__len__"):
        raise InputError("validation_split needs arrays or lists; give validation_data instead")
    if isinstance(rows, dict) or (isinstance(rows, list | tuple) and hasattr(rows[0], "shape")):
        parts = [split_off(part, share) for part in keras.tree.flatten(rows)]
        kept, held_out = (
            keras.tree.pack_sequence_as(rows, side) for side in zip(*parts, strict=True)
        )
        return kept, held_out
    if not 0 < (cut := int(len(rows) * (1 - share))) < len(rows):
        raise InputError(f"validation_split={share} leaves one side of {len(rows)} rows empty")
    rows = getattr(rows, "iloc", rows)
    return rows[:cut], rows[cut:]
