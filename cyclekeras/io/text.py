"""The bytes, text and JSON records of a file, compressed or not."""

import json
import lzma
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cyclekeras.errors import InputError

type FilePath = str | os.PathLike[str]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}


def composed(text: str) -> str:
    """Accents in one form, NFC, whichever the user's system wrote."""
    return unicodedata.normalize("NFC", text)


def folded(name: str) -> str:
    """What is the same in all spellings of a column's name."""
    return composed(name.casefold())


def suffix_of(path: FilePath) -> str:
    """The ending that names the format: `.csv` for `a.CSV.gz`."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _CODECS else name.suffix


def read_bytes(path: FilePath) -> bytes:
    """A file's content, unpacked if its ending names a compression. An empty file is an error."""
    codec = _CODECS.get(Path(path).suffix.lower())
    try:
        content = Path(path).read_bytes()
        if codec == "xz":
            content = lzma.decompress(content)
        elif codec:
            import pyarrow as pa

            content = pa.input_stream(pa.py_buffer(content), codec).read()
    except (OSError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"not a whole {codec} file ({error})"
        raise InputError(cause.lower(), path) from None
    if not content:
        raise InputError("the file is empty", path)
    return content


def read_text(path: FilePath) -> str:
    """A UTF-8 file's text, with plain line ends."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text; save the file as UTF-8", path, line) from None
    if "\0" in text:
        raise InputError("not UTF-8 text; save the file as UTF-8", path)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class JSONNumber(str):
    """A number as it is spelt, since 2702.0 and 1.10 are names."""


def json_records(path: FilePath, key: str | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line, from JSON Lines or from one JSON list.

    Args:
        key: With this, a string stands for an object that has it under this key.
    """
    text = read_text(path)
    # NaN is a missing value.
    decoder = json.JSONDecoder(
        parse_float=JSONNumber, parse_int=JSONNumber, parse_constant=lambda _: None
    )
    listed = re.match(r"\s*\[", text) is not None and text.rstrip().endswith("]")
    position, end = (text.index("[") + 1, text.rindex("]")) if listed else (0, len(text))
    line, counted, gap = 1, 0, re.compile(r"[^\s,]")
    while start := gap.search(text, position, end):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            record, position = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            where = f" (noticed on line {error.lineno})" if error.lineno != line else ""
            raise InputError(f"broken JSON: {error.msg}{where}", path, line) from None
        except RecursionError:
            raise InputError("broken JSON: nested too deeply", path, line) from None
        if key and isinstance(record, str):
            record = {key: record}
        if not isinstance(record, dict):
            raise InputError(f"expected a JSON object, but found {str(record)[:60]}", path, line)
        yield line, record
