"""Holds back Ctrl-C and SIGTERM until training can stop without losing anything."""

import contextlib
import os
import signal
import threading
from typing import Any, NoReturn, Self

_NOTICE = b"\ncyclekeras: saving after this step; press Ctrl-C again to stop at once\n"


class Interruption:
    """Inside `with`, the first signal is only noted. A second one has its usual effect."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: Any) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def stop(self) -> NoReturn:
        """End the program as the signal asked. Without one, another worker has had it."""
        if self.received == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + signal.SIGTERM)

    def _note(self, number: int, frame: Any) -> None:
        self.received = number
        self.__exit__()
        # Not `print`, which may be what was interrupted. After a hang-up there is no terminal.
        with contextlib.suppress(OSError):
            os.write(2, _NOTICE)
