"""Notices, and the errors that the command line reports as one message without a traceback."""

import contextlib
import os
import sys
from collections.abc import Iterator


class InputError(ValueError):
    """Something that the user supplied cannot be used. Names the file and line, if any."""

    def __init__(
        self, cause: str, path: str | os.PathLike[str] | None = None, line: int | None = None
    ) -> None:
        place = "" if path is None else f"{path}, line {line}: " if line else f"{path}: "
        super().__init__(place + cause)


class DivergenceError(ArithmeticError):
    """The loss stopped being finite. The model keeps its last good weights."""


@contextlib.contextmanager
def located(path: str | os.PathLike[str], line: int | None = None) -> Iterator[None]:
    """Put the place in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error), path, line) from None


def tell(message: str) -> None:
    """Print a line of its own on standard error, below any progress bar."""
    print(f"\ncyclekeras: {message}", file=sys.stderr)
