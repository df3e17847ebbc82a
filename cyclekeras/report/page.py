"""Fills the page's template from the files of a run folder."""

import base64
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cyclekeras.io.ownership import check_own_file, without_paths
from cyclekeras.report.captions import PICTURES, meaning
from cyclekeras.report.graph_layout import as_trees

_MARK = '<meta name="generator" content="cyclekeras">'


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write `report.html` from a run's `settings.json`, `metrics.json` and pictures.

    The page needs no other file and runs no script. Each of the metrics' `examples` has a `graph`,
    and any of: `verbalized`, its texts; `round_trip`, the triples extracted from the first of
    those; `text`, a real text that states the graph; `extracted`, the triples found in that.

    Example:
        >>> import json, pathlib
        >>> for name, content in ("settings", {"model": "vae"}), ("metrics", {"steps": 2}):
        ...     _ = pathlib.Path(f"{name}.json").write_text(json.dumps(content))
        >>> ck.report.write_report(".").name
        'report.html'
    """
    import jinja2  # Only the end of a run pays for loading it.

    folder = Path(folder)
    settings, metrics = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("settings", "metrics")
    )
    check_own_file(path := folder / "report.html", _MARK)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        name=folder.resolve().name,
        model=settings.get("model", "model"),
        scored_on=without_paths(metrics.pop("scored_on", None)),
        examples=metrics.pop("examples", []),
        metrics=[(key, _shown(value), meaning(key)) for key, value in _leaves(metrics)],
        settings=[(key, _shown(value)) for key, value in _leaves(without_paths(settings))],
        pictures=[
            (*caption, base64.b64encode((folder / file).read_bytes()).decode())
            for file, caption in PICTURES.items()
            if (folder / file).is_file()
        ],
        as_trees=as_trees,
    )
    path.write_text(page, "utf-8", errors="backslashreplace")
    return path


def _leaves(nest: Mapping[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in nest.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, *above, key)
        else:
            yield (*above, key), value


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
