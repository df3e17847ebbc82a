"""Which of its two models `train cygen` trains."""

import dataclasses
import importlib
from pathlib import Path

from cyclekeras.cli.flags import Flags
from cyclekeras.errors import tell
from cyclekeras.io.ownership import read_mark
from cyclekeras.io.table import TABLE_SUFFIXES
from cyclekeras.io.text import suffix_of


def run_kind(name: str, flags: Flags) -> str:
    """A table gets its own model, unless a setting or the run to resume is the continuous one's."""
    if name != "cygen" or flags.data is None or suffix_of(flags.data) not in TABLE_SUFFIXES:
        return name.removeprefix("continuous-")
    if not flags.overwrite and read_mark(Path(flags.out, "settings.json")).get("model") == name:
        return name
    continuous = _settings("models", "LatentPreset") - _settings("tables", "TablePreset")
    if named := sorted({assignment.partition("=")[0] for assignment in flags.set} & continuous):
        tell(f"--set {named[0]} chooses the continuous model, which takes only numbers")
        return name
    return "table-cygen"


def _settings(module: str, preset: str) -> set[str]:
    """By name, since the products lie above the command line."""
    found = getattr(importlib.import_module(f"cyclekeras.{module}"), preset)
    return {field.name for field in dataclasses.fields(found)}
