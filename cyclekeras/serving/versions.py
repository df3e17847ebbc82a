"""Numbered versions in one folder, which is the layout that TF Serving watches."""

import os
from pathlib import Path
from typing import Any

import keras

from cyclekeras.errors import InputError


def export_next_version(model: keras.Model, folder: str | os.PathLike[str], **options: Any) -> Path:
    """Export to `folder/<version>`, one past the newest there, and return that path.

    Nothing in the folder changes. `options` go to `model.export`, which prints only if they have
    `verbose=True`.

    >>> model = keras.Sequential([keras.Input((2,)), keras.layers.Identity()])
    >>> [ck.serving.export_next_version(model, "serving").name for _ in range(2)]
    ['1', '2']
    """
    versions = [entry for entry in Path(folder).glob("*") if entry.name.isdecimal()]
    for entry in versions:
        if entry.is_file() or (any(entry.iterdir()) and not any(entry.glob("saved_model.pb*"))):
            raise InputError("is no SavedModel, but a server would take it for a version", entry)
    path = Path(folder) / str(max((int(entry.name) for entry in versions), default=0) + 1)
    model.export(path, **{"verbose": False} | options)
    return path
