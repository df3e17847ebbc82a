"""NumPy, IDX and MATLAB files. None of them is ever unpickled."""

import gzip
import math
import tokenize
import zipfile
import zlib
from pathlib import Path

import numpy as np

from cyclekeras.errors import InputError
from cyclekeras.io.text import composed

_VALUE_KEYS = ("x", "X", "x_train", "data", "images")
_LABEL_KEYS = ("y", "y_train", "labels", "label")
_IDX_TYPES = {8: ">u1", 9: ">i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_BROKEN = (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)


def read_numpy(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a .npz file by name, or the one of a .npy file as `x`."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return dict(loaded)
    # A damaged header fails in NumPy's parser, or asks for an array that no memory could hold.
    except (*_BROKEN, SyntaxError, tokenize.TokenError, MemoryError) as error:
        raise InputError(
            "not a NumPy file of numbers: it is empty, cut short or holds pickled objects", path
        ) from error


def values_and_labels(
    arrays: dict[str, np.ndarray], path: Path
) -> tuple[np.ndarray, np.ndarray | None]:
    """Picks the data and its labels from named arrays."""
    if len(arrays) == 1:
        return next(iter(arrays.values())), None
    values = next((arrays[key] for key in _VALUE_KEYS if key in arrays), None)
    if values is None:
        raise InputError(f"holds the arrays {list(arrays)}; call the data 'x', labels 'y'", path)
    return values, next((arrays[key] for key in _LABEL_KEYS if key in arrays), None)


def tidy_labels(labels: np.ndarray) -> np.ndarray:
    """Labels that are text or bytes, as text with composed accents. Numbers stay as they are."""
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "replace")
    return np.array([*map(composed, labels.tolist())]) if labels.dtype.kind == "U" else labels


def read_idx(path: Path) -> np.ndarray:
    """An array in MNIST's IDX format, gzipped or not."""
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in _IDX_TYPES:
            raise ValueError("wrong first bytes")
        shape = np.frombuffer(content, ">u4", content[3], offset=4).tolist()
        values = np.frombuffer(content, _IDX_TYPES[content[2]], offset=4 + 4 * len(shape))
        if values.size != math.prod(shape):
            raise ValueError(f"{values.size} values for the shape {shape}")
    except _BROKEN as error:
        raise InputError(f"not a whole IDX file ({error})", path) from error
    return values.reshape(shape)


def read_idx_with_labels(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """IDX images, and the labels that lie beside them under MNIST's names, if any."""
    beside = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    return read_idx(path), read_idx(beside) if beside != path and beside.is_file() else None


def read_svhn(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The images and digits of a .mat file in SVHN's layout."""
    import scipy.io  # Slow to import.

    try:
        content = scipy.io.loadmat(path, variable_names=["X", "y"])
    except (*_BROKEN, scipy.io.matlab.MatReadError, IndexError) as error:
        raise InputError(f"not a readable MATLAB file ({error})", path) from error
    if "X" not in content or "y" not in content or content["X"].ndim != 4:
        raise InputError("not in SVHN's layout: X of (height, width, 3, count), and y", path)
    # The digit 0 is stored as 10.
    return np.moveaxis(content["X"], -1, 0), content["y"].ravel() % 10
