"""The commands of CyGen on a table."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cyclekeras.cli.flags import (
    Flags,
    budget_from,
    reading_from,
    reading_of,
    reading_settings,
    refuse_flags,
    run_from,
    with_settings,
)
from cyclekeras.cygen.tables import plan
from cyclekeras.cygen.tables.columns.base import type_flag
from cyclekeras.cygen.tables.model import BINS, TableCyGen
from cyclekeras.cygen.tables.preset import TablePreset
from cyclekeras.cygen.tables.scores import Comparison
from cyclekeras.cygen.tables.sources import TableSource
from cyclekeras.cygen.tables.stopping import HeldOutStopping
from cyclekeras.datasets.splits import shuffled_batches
from cyclekeras.errors import InputError, located, tell
from cyclekeras.io.frame_files import TableFile, read_table_file
from cyclekeras.io.frame_writing import check_frame_output, write_frame
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.spellings import Spelling
from cyclekeras.io.streams import Stream
from cyclekeras.training.runs.run import Run
from cyclekeras.training.runs.settings import fingerprint


def train(name: str, flags: Flags) -> dict[str, Any]:
    if flags.data is None:
        raise InputError(f"{name} needs --data: a table, or a pattern of shards")
    preset, path = with_settings(TablePreset(), flags), str(Path(flags.data).absolute())
    source = _source(path, preset.types, reading_from(flags))
    settings = reading_settings(flags) | {
        "model": name,
        "data": path,
        "fingerprint": fingerprint(source),
        "columns": list(source.sample.columns),
        "seed": flags.seed,
        "preset": dataclasses.asdict(preset),
        "separator": source.form.separator,
        "spellings": {name: list(spelling) for name, spelling in source.form.spellings.items()},
    }
    size = min(preset.batch or plan.batch_size(source.rows), len(source.training_sample))
    steps, training_bins = plan.steps(source.rows, size), functools.cache(source.training_bins)

    def build() -> TableCyGen:
        with located(path):
            model = preset.build(source.sample, flags.seed, source.rows)
        training_bins(model.schema)  # A bad cell has to be found before a run is replaced.
        return model

    def batches_of(bins: np.ndarray, seed: int) -> Iterator[Any]:
        return (({BINS: bins[rows]},) for rows in shuffled_batches(len(bins), size, seed))

    run, budget = run_from(flags), budget_from(flags, steps=steps)
    model: Any = run.start(settings, budget, build)
    cache, types = training_bins(model.schema), model.schema.describe()
    listed = "".join(f"\n  {column}: {kind}" for column, kind in types.items())
    tell(f"the columns, whose types {type_flag('COLUMN', 'TYPE')} overrides:{listed}")
    tell(f"training on {len(cache):,} rows; {len(source.held_out):,} more are held out")

    per_epoch = math.ceil(len(cache) / size)
    planned = budget.steps or (budget.epochs or 0) * per_epoch or steps
    model.stopping = HeldOutStopping(model.prepare(source.held_out)[BINS], planned)
    if not model.best.has_stopped:
        reserve = min(10.0, 0.3 * 60 * (budget.minutes or 0))
        run.fit(model, Stream([cache], size, batches_of, flags.seed), budget, per_epoch, reserve)
    run.finish(model)
    comparison = Comparison.of(model, source.held_out, source.training_sample, flags.seed)
    comparison.save_pictures(run.folder)
    ending = {"steps": model.steps_taken, "stopped_early": model.best.has_stopped}
    return run.record_metrics(ending | comparison.scores() | {"types": types})


def evaluate(run: Run, flags: Flags) -> dict[str, Any]:
    """The held-out rows or, of other data than the run's, all the rows."""
    settings: Mapping[str, Any] = run.settings
    refuse_flags(flags, "x y pairs raw", settings["model"])
    if flags.split != "dev":
        raise InputError("a table has no test part; its held-out rows are --split dev")
    model, types, own = _load(run, flags), settings["preset"]["types"], None
    other = _source(flags.data, types, reading_from(flags)) if flags.data else None
    with contextlib.suppress(*[InputError] * bool(other)):  # The run's data may be gone.
        own = _source(settings["data"], types, reading_of(settings))
    own = next((x for x in (own, other) if x and fingerprint(x) == settings["fingerprint"]), None)
    if other and not (own and own.digest == other.digest):
        split, rows = "all of --data", other.sample
    elif own:
        split, rows = "dev", own.held_out
    else:
        cause = "has changed since this run was trained on it; --data scores it anyway"
        raise InputError(cause, settings["data"])
    with located(flags.data or run.folder):
        training = own.training_sample if own else rows.iloc[:0]
        return {"split": split, **Comparison.of(model, rows, training, flags.seed).scores()}


def sample(run: Run, flags: Flags) -> dict[str, Any]:
    out = check_frame_output(flags.out, flags.overwrite, [flags.given, *run.inputs])
    model = _load(run, flags)
    given = _read(model, flags.given, flags).frame if flags.given else None
    with located(flags.given or run.folder):
        rows = model.sample(flags.count, flags.seed, given)
    settings: Mapping[str, Any] = run.settings
    spellings = {name: Spelling(*parts) for name, parts in settings["spellings"].items()}
    return _written(out, rows, TableFile(out, rows, spellings, settings["separator"]))


def impute(run: Run, file: str, flags: Flags) -> dict[str, Any]:
    out, model, table = _job(run, file, flags)
    with located(file):
        rows = model.impute(table.frame, flags.count, flags.seed)
    if (flags.count or 1) > 1:
        rows.insert(0, "draw", rows.index.get_level_values(0), allow_duplicates=True)
    return _written(out, rows, table)


def score(run: Run, file: str, flags: Flags) -> dict[str, Any]:
    out, model, table = _job(run, file, flags)
    with located(file):
        rows = model.log_density(table.frame).to_frame()
    return _written(out, rows)


def encode(run: Run, file: str, flags: Flags) -> dict[str, Any]:
    out, model, table = _job(run, file, flags)
    with located(file):
        rows = model.encode(table.frame)
    return _written(out, rows)


def _source(path: str, types: Mapping[str, str], options: ReadOptions) -> TableSource:
    spelt = [name for name, kind in types.items() if kind not in ("number", "identifier")]
    return TableSource(path, options, spelt)


def _load(run: Run, flags: Flags) -> TableCyGen:
    model = run.load()
    model.sampler = with_settings(model.sampler, flags)
    return model


def _job(run: Run, file: str, flags: Flags) -> tuple[Path, TableCyGen, TableFile]:
    out = check_frame_output(flags.out, flags.overwrite, [file, *run.inputs])
    model = _load(run, flags)
    return out, model, _read(model, file, flags)


def _read(model: TableCyGen, file: str, flags: Flags) -> TableFile:
    spelt = [column.name for column in model.schema.columns if column.dtype == "str"]
    return read_table_file(file, reading_from(flags), spelt, model.schema.names)


def _written(out: Path, rows: pd.DataFrame, like: TableFile | None = None) -> dict[str, Any]:
    write_frame(out, rows, like)
    return {"out": str(out), "shape": list(rows.shape)}
