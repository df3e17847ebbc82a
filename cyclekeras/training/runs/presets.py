"""Lets a run that an earlier release began go on under that release's defaults."""

import dataclasses
from typing import Any

from cyclekeras.io.ownership import read_mark
from cyclekeras.training.runs.run import Run


def as_begun(preset: Any, run: Run) -> tuple[Any, dict[str, Any]]:
    """The preset, a dataclass, with which to start or resume the run, and what to record of it.

    A run that lacks some of today's settings keeps its own values, unless the user names others.
    """
    now, stored = vars(preset), read_mark(run.settings_path).get("preset")
    if run.overwrite or not (isinstance(stored, dict) and stored.keys() < now.keys()):
        return preset, dataclasses.asdict(preset)
    kept = stored | {name: now[name] for name in run.chosen if name in now}
    values = {name: tuple(x) if isinstance(x, list) else x for name, x in kept.items()}
    return type(preset)(**values), kept
