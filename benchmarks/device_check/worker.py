"""A `Trial` in another process. A framework chooses its device once, when it starts."""

import multiprocessing
import os
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

# Several processes share the GPU, so none may reserve all its memory.
DEVICE = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
CPU = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}


class TrialError(Exception):
    """A trial raised an error, died or ran out of time."""


class StageError(TrialError):
    """One stage raised an error. The process still answers."""


class Worker:
    """Calls the methods of `Trial(*arguments)` in order, without waiting until `answer`."""

    def __init__(self, environment: dict[str, str], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._side = "the CPU's process" if environment == CPU else "the device's process"
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, environment, arguments))
        self._process.start()
        theirs.close()

    def ask(self, method: str, *arguments: Any) -> "Worker":
        try:
            self._pipe.send((method, arguments))
        except OSError:
            raise TrialError(f"{self._side} died before `{method}`") from None
        return self

    def answer(self, deadline: float) -> Any:
        """The result of the earliest call that is still unanswered."""
        try:
            if not self._pipe.poll(max(0, deadline - time.monotonic())):
                raise TrialError(f"{self._side} ran out of time")
            answer = self._pipe.recv()
        except (EOFError, OSError):
            raise TrialError(f"{self._side} died") from None
        if isinstance(answer, StageError):
            raise StageError(f"{self._side} raised {answer}")
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection, environment: dict[str, str], arguments: tuple[Any, ...]) -> None:
    os.environ.update(environment)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    trial = None
    while True:
        method, given = pipe.recv()
        try:
            from device_check.trial import Trial

            trial = trial or Trial(*arguments)
            pipe.send(getattr(trial, method)(*given))
        except Exception as error:
            traceback.print_exc()
            pipe.send(StageError(f"{repr(error)[:200]} in `{method}`"))
