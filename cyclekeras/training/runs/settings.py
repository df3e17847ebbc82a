"""Compares the settings of a run with those of the command that would resume it."""

import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from cyclekeras.errors import InputError, located
from cyclekeras.io.ownership import read_mark, without_paths
from cyclekeras.training import storage

_DIGESTS = {"fingerprint", "contents", "label_digest", "graph_digest"}
FILES = {"data", "x", "y", "graphs", "texts", "pairs", "init"}
# An earlier release had other defaults for these, which its models keep.
_NEW_DEFAULTS = {"least_probability"}
_FIXED = {"model", "columns"}
_RECORD = "changed_on_resuming"


class Settings(TypedDict, total=False):
    """What the commands keep of a run. A graph and text run has its preset's fields here too."""

    model: str
    seed: int
    budget: dict[str, float]
    preset: dict[str, Any]
    reading: dict[str, Any]
    demo: bool
    data: str
    x: str
    y: str
    graphs: str
    texts: str
    pairs: str
    halves: bool
    raw: bool
    baseline: str
    columns: Any
    label_counts: list[int]
    fingerprint: str
    contents: str
    label_digest: str
    graph_digest: str


def read_settings(folder: Path) -> tuple[dict[str, Any], int]:
    """A run's settings, with the whole paths of its files, and their format version."""
    if not (path := folder / "settings.json").is_file():
        raise InputError("not a run folder: it has no settings.json", folder)
    if not isinstance((settings := read_mark(path)).get("model"), str) and "budget" not in settings:
        raise InputError("not a run folder: its settings.json is damaged, or not ours", folder)
    with located(path):
        version = storage.pop_format(settings)
    return settings | read_mark(folder / ".paths.json"), version


def write_settings(folder: Path, settings: Mapping[str, Any], version: int) -> None:
    """`settings.json` gets only the names of files, so that it can be passed on."""
    shown = without_paths(settings)
    paths = {name: value for name, value in settings.items() if value != shown[name]}
    for name, content in (
        ("settings.json", shown | {"format_version": version}),
        (".paths.json", paths),
    ):
        # A resume that changes nothing needs no room on the disk.
        if read_mark(folder / name) != json.loads(json.dumps(content)):
            storage.write_json(folder / name, content)


def fingerprint(*data: Any) -> str:
    """A digest of arrays and JSON values. In the settings, it stops a resume on other data.

    Data on disk gives its own `digest`.
    """
    digest = hashlib.sha256()
    for item in (getattr(item, "digest", item) for item in data):
        digest.update(item.tobytes() if isinstance(item, np.ndarray) else json.dumps(item).encode())
    return digest.hexdigest()[:16]


def changes(
    earlier: Mapping[str, Any], now: Mapping[str, Any], known: Collection[str] | None = None
) -> dict[str, tuple[Any, Any]]:
    """The earlier and the present value of each setting that differs.

    Files may have moved, if a digest shows that they hold the same.

    Args:
        known: For a run of an earlier release, the settings to compare besides those that it has.
    """
    earlier, now = _flat(earlier), _flat(now)
    had = earlier.keys() - _NEW_DEFAULTS
    names = [name for name in earlier | now if known is None or name in had or name in known]
    pairs = {name: (earlier.get(name), now.get(name)) for name in names}
    changed = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
    if _DIGESTS & earlier.keys() and not _DIGESTS & changed.keys():
        return {name: pair for name, pair in changed.items() if name not in FILES or None in pair}
    return changed


def describe(changed: Mapping[str, tuple[Any, Any]]) -> str:
    """The changes in words."""
    phrases = [
        "the data's contents" if name in _DIGESTS else f"{name} ({old} then, {new} now)"
        for name, (old, new) in changed.items()
    ]
    return ", ".join(dict.fromkeys(phrases))


def require_resumable(changed: Mapping[str, tuple[Any, Any]], anyway: bool) -> None:
    """Refuses changes, unless they are allowed and a trained model can follow them."""
    fixed = _FIXED & changed.keys()
    if fixed or (changed and not anyway):
        go_on = "" if fixed else ", --resume_anyway to go on with the changes"
        raise InputError(
            f"holds an unfinished run that differs in {describe(changed)}; repeat its command to "
            f"resume it, or give another --out{go_on}, or --overwrite to start again"
        )


def updated(
    earlier: Mapping[str, Any], now: Mapping[str, Any], changed: Mapping[str, Any]
) -> dict[str, Any]:
    """The settings to keep for a resumed run, with a record of any changes."""
    kept = {name: value for name, value in now.items() if name in earlier or name in changed}
    record = [*earlier.get(_RECORD, []), *([changed] if changed else [])]
    return kept | ({_RECORD: record} if record else {})


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    preset = settings.get("preset")
    flat = {name: value for name, value in settings.items() if name != _RECORD}
    return {**flat, "preset": None, **preset} if isinstance(preset, Mapping) else flat
