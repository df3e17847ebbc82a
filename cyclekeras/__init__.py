"""Models made of two conditionals in a cycle, for Keras."""

import sys
from pathlib import PurePath

__version__ = "0.3.0"

# The script's path, or the module's name after `python -m`.
_program = PurePath(next(iter(sys.orig_argv[-len(sys.argv) :]), ""))

# Importing everything registers the classes for `keras.saving.load_model`. That takes seconds,
# so the command leaves it until its flags have been checked.
if _program.stem != "cyclekeras" and not _program.match("cyclekeras/__main__.py"):
    from cyclekeras import (
        data,
        decoding,
        layers,
        metrics,
        models,
        objectives,
        report,
        samplers,
        serving,
        tables,
        theory,
        training,
    )

__all__ = [
    "data",
    "decoding",
    "layers",
    "metrics",
    "models",
    "objectives",
    "report",
    "samplers",
    "serving",
    "tables",
    "theory",
    "training",
]
