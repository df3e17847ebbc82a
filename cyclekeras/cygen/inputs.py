"""From what users hand to `fit` to rows, class indices and weights."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from cyclekeras.cygen.mixture import MIXTURE_ROWS
from cyclekeras.errors import InputError
from cyclekeras.io.frames import LABEL_KEYS

SCALED = "scaled rows"
"""The key of a batch whose rows are already on the unit scale."""

_VALUES_READ = 2_000_000


def class_name(label: Any) -> str:
    """The text of a label, in which 3 and 3.0 are the same."""
    return str(label).removesuffix(".0")


def class_indices(labels: Any, classes: Sequence[Any]) -> np.ndarray:
    """The place of each label among `classes`."""
    names, rows = np.unique(np.ravel(labels).astype(str), return_inverse=True)
    index_of = {class_name(name): index for index, name in enumerate(classes)}
    if unknown := [str(name) for name in names if class_name(name) not in index_of]:
        raise InputError(f"no class {unknown[0]!r}; the classes are {', '.join(map(str, classes))}")
    return np.array([index_of[class_name(name)] for name in names], "int32")[rows]


def labels_within(x: Any) -> Any:
    """The entry of a dict, or the column of a DataFrame, that is called label. Otherwise None."""
    named = x if isinstance(x, Mapping) else getattr(x, "columns", ())
    return next((x[key] for key in LABEL_KEYS if key in named), None)


def in_memory(x: Any) -> bool:
    """Whether these are the user's rows themselves, and no pipeline or prepared batch."""
    if isinstance(x, list):  # Of rows, unless it is a list of batches.
        return bool(x) and not isinstance(x[0], tuple | Mapping)
    return hasattr(x, "__array__") or (isinstance(x, Mapping) and SCALED not in x)


def class_weights(labels: Any, class_weight: Mapping[Any, float]) -> np.ndarray:
    """The weight of each row. The keys are labels; as in Keras, one that is left out weighs 1."""
    if labels is None:
        raise InputError("class_weight needs an array of labels; a pipeline can yield weights")
    names = [*dict.fromkeys(map(class_name, np.ravel(labels)))]
    weights = np.ones(len(names))
    weights[class_indices(list(class_weight), names)] = list(class_weight.values())
    return weights[class_indices(labels, names)]


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.asarray(sample_weight, "float32").ravel()
    if len(weights) != rows or not np.all((weights >= 0) & np.isfinite(weights)):
        raise InputError(f"sample_weight needs a finite number, 0 or more, for each of {rows} rows")
    return weights


def first_rows(pipeline: Iterable[Any]) -> Any:
    """As one batch, or None. They are joined in NumPy: a backend's op for each would crawl."""
    parts: list[list[np.ndarray]] = []
    rows = 0
    for batch in pipeline:
        parts.append([np.asarray(part) for part in keras.tree.flatten(batch) if part is not None])
        rows += len(parts[-1][0])
        if rows >= max(MIXTURE_ROWS, _VALUES_READ // sum(part[0].size for part in parts[-1])):
            break
    joined = (np.concatenate(part) for part in zip(*parts, strict=True))
    return (
        keras.tree.map_structure(lambda x: x if x is None else next(joined), batch)
        if parts
        else None
    )
