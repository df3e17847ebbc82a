"""Optional dependencies."""

import importlib
import platform
from types import ModuleType

from cyclekeras.errors import InputError


class MissingExtraError(InputError, ImportError):
    """A feature was asked for whose extra is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the `extra` that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = (
            f"{error.name} is not installed. It comes with the extra `{extra}`: "
            f'in a clone of cyclekeras, run: pip install ".[{extra}]"'
        )
        if extra == "gnn" and (platform.system(), platform.machine()) == ("Darwin", "arm64"):
            message += (
                "\nOn Apple silicon the extra leaves out TF-GNN itself, which asks for the old "
                "tensorflow-macos. Then also run: pip install --no-deps tensorflow-gnn"
            )
        raise MissingExtraError(message) from error
