"""Optional dependencies."""

import importlib
from types import ModuleType

from cyclekeras.errors import InputError


class MissingExtraError(InputError, ImportError):
    """A feature was asked for whose extra is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the `extra` that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. It comes with the extra `{extra}`: "
            f'in a clone of cyclekeras, run: pip install ".[{extra}]"'
        ) from error
