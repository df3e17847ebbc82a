"""SavedModels for TF Serving. Importing this package is what makes `model.export` work."""

import os
from pathlib import Path

import keras

from cyclekeras.training.model import Model

if keras.backend.backend() == "tensorflow":
    from cyclekeras.graph_text.export import signatures as graph_text
    from cyclekeras.serving import saved_model

__all__ = ["export_next_version"]


def export_next_version(model: Model, folder: str | os.PathLike[str]) -> Path:
    """Export to `folder/<version>`, one past the newest there, as TF Serving expects."""
    versions = [int(entry.name) for entry in Path(folder).glob("*") if entry.name.isdecimal()]
    path = Path(folder) / str(max(versions, default=0) + 1)
    model.export(path)
    return path
