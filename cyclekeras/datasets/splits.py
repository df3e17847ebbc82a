"""Named data sets and users' files, divided into a training part and held-out parts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cyclekeras.datasets.download import download
from cyclekeras.datasets.toys import TOYS
from cyclekeras.errors import InputError
from cyclekeras.io import binary_arrays
from cyclekeras.io.array_shards import Sample, read_array_shards
from cyclekeras.io.arrays import Array, as_array, read_array
from cyclekeras.io.options import NO_OPTIONS, ReadOptions

NAMES = (*TOYS, "mnist", "svhn")
FEWEST_ROWS = 20
MOST_HELD_OUT = 5_000
TOY_ROWS = 100_000

_MNIST_URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"
_SVHN_URL = "http://ufldl.stanford.edu/housenumbers/"
# The digests that Keras gives for MNIST, and torchvision for SVHN.
_SHA256 = {
    "mnist.npz": "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1",
    "train_32x32.mat": "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8",
    "test_32x32.mat": "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b",
}


def load_split(
    source: str,
    split: str = "dev",
    label: str | None = None,
    seed: int = 0,
    options: ReadOptions = NO_OPTIONS,
) -> tuple[Array, Array]:
    """The training rows of a name in `NAMES` or of a file, and the held-out rows of `split`.

    "dev" is a tenth of each class, 5,000 rows at most, which training never sees. "test" is the
    official test set. The toys draw each part afresh, from `seed`.
    """
    if source in TOYS:
        parts = (TOY_ROWS, 3 * seed), (MOST_HELD_OUT, 3 * seed + (1 if split == "dev" else 2))
        drawn = (TOYS[source](*part) for part in parts)
        train, held_out = (Array(points, ["x1", "x2"], modes) for points, modes in drawn)
        return train, held_out
    if source in NAMES:
        train_rows, dev = _hold_out(_official(source, "train"))
        return train_rows, dev if split == "dev" else _official(source, "test")
    if not Path(source).exists():
        raise InputError(f"no such file or folder, and none of {', '.join(NAMES)}", source)
    if split != "dev":
        raise InputError("a file has no test part; its held-out rows are --split dev", source)
    data = read_array(source, label, options=options)
    if len(data) < FEWEST_ROWS:
        raise InputError(f"has {len(data)} rows, but training needs {FEWEST_ROWS}", source)
    return _hold_out(data)


def load_sharded_split(
    pattern: str, label: str | None = None, options: ReadOptions = NO_OPTIONS
) -> tuple[Sample, Array]:
    """As `load_split` for a file: a tenth of the rows, 5,000 at most, is never trained on."""
    cache = read_array_shards(pattern, label, options)
    if len(cache) < FEWEST_ROWS:
        raise InputError(f"has {len(cache)} rows, but training needs {FEWEST_ROWS}", pattern)
    return cache.split(min(MOST_HELD_OUT, len(cache) // 10))


def shuffled_batches(count: int, size: int, seed: int) -> Iterator[Any]:
    """Endless row numbers in batches of one size, each pass in a new order and none left out."""
    random, waiting = np.random.default_rng(seed), np.zeros(0, int)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, random.permutation(count)])
        yield waiting[:size]
        waiting = waiting[size:]


def _official(name: str, part: str) -> Array:
    if name == "mnist":
        path = download(name, "mnist.npz", _MNIST_URL, _SHA256["mnist.npz"])
        arrays = binary_arrays.read_numpy(path)
        if not {f"x_{part}", f"y_{part}"} <= arrays.keys():
            raise InputError(f"holds the arrays {list(arrays)}, not x_{part} and y_{part}", path)
        return as_array(arrays[f"x_{part}"], arrays[f"y_{part}"], path)
    file_name = f"{part}_32x32.mat"
    return read_array(download(name, file_name, _SVHN_URL + file_name, _SHA256[file_name]))


def _hold_out(data: Array) -> tuple[Array, Array]:
    order = np.random.default_rng(0).permutation(len(data))
    if data.labels is not None:
        order = order[np.argsort(data.labels[order], kind="stable")]
    count = min(MOST_HELD_OUT, len(data) // 10)
    held_out = np.zeros(len(data), bool)
    held_out[order[np.linspace(0, len(data) - 1, count).astype(int)]] = True
    return data.take(~held_out), data.take(held_out)
