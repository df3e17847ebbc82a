"""Files that a crash cannot leave half-written, folders that two processes cannot share."""

import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock

from cyclekeras.errors import InputError

FORMAT_VERSION = 2
"""Goes up when an earlier release would misread a saved file. A file that names none is 0."""

LOCK_NAME = ".lock"
_KERAS_MEMBERS = {"config.json", "model.weights.h5"}


def pop_format(saved: dict[str, Any]) -> int:
    """Take the format version out of a model's config or a run's settings. Refuses a newer one."""
    version = saved.pop("format_version", 0)
    if version > FORMAT_VERSION:
        raise InputError(
            f"saved in format {version}, but this release reads formats up to {FORMAT_VERSION}; "
            "upgrade cyclekeras"
        )
    return version


def write_atomically(path: Path, write: Callable[[Path], Any], former: Path | None = None) -> None:
    """Have `write` make a draft, and put that in place once it is whole and on the disk.

    Args:
        former: Where to keep the file that is replaced.
    """
    draft = path.with_name(f".{path.name}")
    try:
        write(draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if former is not None and path.exists():
            path.replace(former)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a text file atomically."""
    write_atomically(path, lambda draft: draft.write_text(text, "utf-8"))


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def is_whole(path: Path) -> bool:
    """Whether a `.keras` file has its parts, and each matches its checksum."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            return set(archive.namelist()) >= _KERAS_MEMBERS and archive.testzip() is None
        except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError):
            return False


def lock_folder(folder: Path) -> filelock.BaseFileLock:
    """Make the folder and keep other processes out. The lock ends with this one at the latest."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder.resolve() / LOCK_NAME, thread_local=False, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError("is in use by another run that is still going", folder) from None
    return lock
