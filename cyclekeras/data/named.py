"""Finds the files of a named public data set."""

import os
from pathlib import Path

from cyclekeras.errors import InputError


def named_file(dataset: str, file_name: str, url: str, sha256: str | None = None) -> Path:
    """`$CYCLEKERAS_DATA/<dataset>/<file_name>`, or else a download kept in the Keras cache."""
    root = os.environ.get("CYCLEKERAS_DATA")
    if root and (path := Path(root, dataset, file_name)).is_file():
        return path
    import keras  # Slow to import, and local files do without it.

    try:
        return Path(
            keras.utils.get_file(
                file_name, url, file_hash=sha256, cache_subdir=f"datasets/{dataset}"
            )
        )
    except Exception as error:  # Keras raises a bare Exception for a failed download.
        raise InputError(
            f"could not download {url} ({error}). Put that file at "
            f"$CYCLEKERAS_DATA/{dataset}/{file_name}."
        ) from None
