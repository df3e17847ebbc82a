"""Loads the library without the frameworks' start-up messages."""

import gc
import importlib
import logging
import os
import sys
import tempfile


def import_library_quietly() -> None:
    """Import every model, so that any run can be loaded. Messages show only if that fails."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    first = "cyclekeras.models" not in sys.modules
    # Modules live for ever: collecting among them costs seconds, now and at exit.
    gc.disable()
    # TensorFlow's C++ writes to the descriptor before it reads its log level.
    with tempfile.TemporaryFile("w+", errors="replace") as noise:
        original = os.dup(2)
        os.dup2(noise.fileno(), 2)
        try:
            importlib.import_module("cyclekeras.models")
            importlib.import_module("cyclekeras.tables")
        except BaseException:
            noise.seek(0)
            os.write(original, noise.read().encode())
            raise
        finally:
            if first:
                gc.freeze()
            gc.enable()
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)
