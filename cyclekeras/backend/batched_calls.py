"""Runs a function of tensors over arrays of any length."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import split_seed


def in_chunks(
    function: Callable[..., Any], *arrays: np.ndarray, most_rows: int, seed: Any = None
) -> Any:
    """The results for all rows. The chunks are of one size, so `function` compiles once.

    With a `seed`, each chunk gets its own as a last argument.
    """
    count = len(arrays[0])
    pieces = math.ceil(count / most_rows)
    rows = np.resize(np.arange(count), (pieces, math.ceil(count / pieces)))
    seeds = [()] * pieces if seed is None else [(s,) for s in split_seed(seed, pieces)]
    results = [
        keras.tree.map_structure(ops.convert_to_numpy, function(*(a[r] for a in arrays), *s))
        for r, s in zip(rows, seeds, strict=True)
    ]
    return keras.tree.map_structure(lambda *parts: np.concatenate(parts)[:count], *results)
