"""Numbered versions in one folder, which is the layout that TF Serving watches."""

import os
from pathlib import Path
from typing import Any

import keras


def export_next_version(model: keras.Model, folder: str | os.PathLike[str], **options: Any) -> Path:
    """Export to `folder/<version>`, one past the newest there. `options` go to `model.export`."""
    versions = [int(entry.name) for entry in Path(folder).glob("*") if entry.name.isdecimal()]
    path = Path(folder) / str(max(versions, default=0) + 1)
    model.export(path, **options)
    return path
