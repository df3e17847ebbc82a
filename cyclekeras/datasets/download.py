"""Finds the files of a named public data set."""

import hashlib
import http.client
import os
import shutil
import sys
import tempfile
import urllib.request
import zipfile
import zlib
from pathlib import Path

from cyclekeras.errors import InputError

TIMEOUT_SECONDS = 30


def download(dataset: str, file_name: str, url: str, sha256: str | None = None) -> Path:
    """`$CYCLEKERAS_DATA/<dataset>/<file_name>`, or else a download kept in the Keras cache.

    A download enters the cache only when it is whole and has the digest `sha256`. A file without
    a fixed digest must be a zip archive, whose own checksums are used.
    """
    root = os.environ.get("CYCLEKERAS_DATA")
    own = Path(root or "$CYCLEKERAS_DATA", dataset, file_name)
    if root and own.is_file():
        return own
    home = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
    cached = home / "datasets" / dataset / file_name
    if cached.is_file() and _is_intact(cached, sha256):
        return cached
    try:
        _download(url, cached, sha256)
    except (OSError, http.client.HTTPException) as error:
        setting = "" if root else ", with CYCLEKERAS_DATA set to a folder of your choice"
        raise InputError(
            f"could not download {url} ({error}). Put that file at {own}{setting}."
        ) from None
    return cached


def _download(url: str, path: Path, sha256: str | None) -> None:
    # Keras's get_file writes in place, where a killed download later passes for the file.
    path.parent.mkdir(parents=True, exist_ok=True)
    # Some hosts refuse urllib's own User-Agent.
    request = urllib.request.Request(url, headers={"User-Agent": "cyclekeras"})
    with (
        urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response,
        tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch,
    ):
        print(f"Downloading {url}", file=sys.stderr)
        draft = Path(scratch, path.name)
        with draft.open("wb") as file:
            shutil.copyfileobj(response, file)
        if not _is_intact(draft, sha256):
            raise OSError("what arrived fails its checksum: it is cut short, or another file")
        draft.replace(path)


def _is_intact(path: Path, sha256: str | None) -> bool:
    if sha256 is not None:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False
