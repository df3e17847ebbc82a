"""The one rule for all that the library writes.

It replaces only what it has marked as its own, or what the user asks to have replaced, and never
an input. A run folder's mark is its `settings.json`; a picture's is in its metadata.
"""

import contextlib
import fnmatch
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cyclekeras.errors import InputError
from cyclekeras.io.text import FilePath

RDF_TERMS = "rdf-terms.json"
RUN_RESULTS = (
    *("model.keras", "checkpoint.keras", "checkpoint-before.keras"),
    *("metrics.json", "history.jsonl", "report.html", RDF_TERMS),
    *("samples.png", "latent.png", "density.png", "losses.png", "columns.png", "pairs.png"),
)
"""What a new start deletes from a run folder."""

RUN_FILES = {*RUN_RESULTS, "settings.json", ".paths.json"}


def read_mark(path: Path) -> dict[str, Any]:
    """The JSON object in a file. Empty if there is no such file, or it holds something else."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def is_run_folder(folder: Path) -> bool:
    """Whether a release of this library wrote the folder's settings. The first gave no version."""
    settings = read_mark(folder / "settings.json")
    budget = settings.get("budget")
    limit = list(budget) if isinstance(budget, dict) else None
    versioned = isinstance(settings.get("format_version"), int)
    first_release = "seed" in settings and settings.keys() & {"fingerprint", "contents"}
    return limit in (["epochs"], ["steps"], ["minutes"]) and bool(versioned or first_release)


def check_output(path: FilePath, overwrite: bool, inputs: Iterable[FilePath | None] = ()) -> Path:
    """Refuse to write a file that the user has named, if that would lose or change anything.

    Args:
        inputs: The files, folders and patterns of shards that the work reads, or was trained on.
    """
    real = Path(path).resolve()
    keep_off_inputs(path, inputs)
    if real.name.lower() in RUN_FILES and is_run_folder(real.parent):
        raise InputError("is a file of a run, and is never replaced; give another name", path)
    if real.is_dir():
        raise InputError("is a folder; name a file", path)
    if real.exists() and not overwrite:
        raise InputError("already exists; give another name, or --overwrite to replace it", path)
    return Path(path)


def check_own_file(path: Path, mark: str) -> None:
    """Refuse to write a picture or a page over a file that is neither marked nor a run's."""
    of_run = path.name in RUN_RESULTS and is_run_folder(path.parent)
    if path.exists() and not of_run and mark.encode() not in path.read_bytes():
        raise InputError("already exists, and was not written by cyclekeras", path)


def keep_off_inputs(path: FilePath, inputs: Iterable[FilePath | None]) -> None:
    """Refuse a path that is an input under any name, or that would become part of one."""
    real = Path(path).resolve()
    for source in (Path(source).resolve() for source in inputs if source):
        # Only `*` is special in a pattern of shards.
        pattern = str(source).replace("[", "[[]").replace("?", "[?]")
        shard = len(real.parts) == len(source.parts) and fnmatch.fnmatchcase(str(real), pattern)
        same = real.exists() and source.exists() and real.samefile(source)
        if shard or same or (source.is_dir() and real.is_relative_to(source)):
            raise InputError("is an input, or would be part of one; give another name", path)


def without_paths(value: Any) -> Any:
    """A JSON value in which each absolute path is cut down to its last name."""
    if isinstance(value, Mapping):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(without_paths, value)]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


@contextlib.contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Where to write a file, which takes the place of `path` once it is whole."""
    real = path.resolve()
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=real.parent) as scratch:
            yield (draft := Path(scratch, path.name))
            draft.replace(real)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", path) from error
