"""Finds and reads the files of a Hugging Face checkpoint. Weights come only from safetensors."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cyclekeras.errors import InputError

_MODEL_FILES = [["config.json"], ["model.safetensors", "model.safetensors.index.json"]]


def is_preset(source: str) -> bool:
    """Whether KerasHub should load it: a preset's name, an address, or a folder that it saved."""
    from keras_hub.models import Backbone

    return source in Backbone.presets or "://" in source or any(Path(source).glob("metadata.json"))


def find_files(source: str, tokenizers: Sequence[str]) -> list[Path]:
    """The config, the weights and the first of `tokenizers`, from a folder or from Hugging Face."""
    groups = [*_MODEL_FILES, tokenizers]
    folder = Path(source) if Path(source).is_dir() else _download(source, groups)
    if missing := _missing(folder, groups):
        raise InputError(f"is no checkpoint: it lacks {', and '.join(missing)}", source)
    return [next(folder / name for name in names if (folder / name).is_file()) for names in groups]


def _missing(folder: Path, groups: Sequence[Sequence[str]]) -> list[str]:
    return [" or ".join(g) for g in groups if not any((folder / name).is_file() for name in g)]


def _download(name: str, groups: Sequence[Sequence[str]]) -> Path:
    from huggingface_hub import snapshot_download

    patterns = [*itertools.chain(*groups), "model-*.safetensors", "tokenizer_config.json"]
    # The cache comes first, so that a model that is there needs no network.
    with contextlib.suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=True))
        if not _missing(folder, groups):
            return folder
    try:
        # Nearly all of it is one file, so one connection does.
        return Path(snapshot_download(name, allow_patterns=patterns, max_workers=1))
    except (OSError, ValueError) as error:
        raise InputError(
            "is no folder and no KerasHub preset, and could not be fetched from Hugging Face: "
            f"{str(error).splitlines()[0]}",
            name,
        ) from None


@contextlib.contextmanager
def reading(source: str) -> Iterator[None]:
    """Turns what a broken file raises into an `InputError`."""
    from google.protobuf.message import DecodeError
    from safetensors import SafetensorError

    try:
        yield
    except KeyError as error:
        raise InputError(f"is a damaged checkpoint: it lacks the entry {error}", source) from None
    except (SafetensorError, DecodeError, json.JSONDecodeError, UnicodeError, OSError) as error:
        raise InputError(f"is a damaged checkpoint: {error}", source) from None


def read_json(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


class Weights:
    """The tensors of a safetensors file, or of the shards that an index names."""

    def __init__(self, path: Path) -> None:
        from safetensors.numpy import load_file

        shards = (
            {*read_json(path)["weight_map"].values()} if path.suffix == ".json" else [path.name]
        )
        self.path = path
        self.tensors = {k: v for name in shards for k, v in load_file(path.parent / name).items()}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.tensors:
            raise InputError(f"has no weight {name}", self.path)
        return self.tensors[name].astype("float32", copy=False)

    def assign(self, variable: keras.Variable, name: str, transposed: bool = False) -> None:
        """Copy a tensor into a variable, which may have an axis of its own for attention heads."""
        value = self[name].T if transposed else self[name]
        split = value.ndim < variable.ndim and value.size == np.prod(variable.shape)
        if value.shape != variable.shape and not split:
            raise InputError(f"does not fit config.json in the shape of {name}", self.path)
        variable.assign(value.reshape(variable.shape))
