"""The commands of CycleCVAE and CycleBase."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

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
from cyclekeras.conditionals.column_scaling import ColumnScaling
from cyclekeras.cycle_cvae.digit_tiles.data import digit_tiles
from cyclekeras.cycle_cvae.model import CycleCVAE
from cyclekeras.cycle_cvae.pairs import read_pairs
from cyclekeras.cycle_cvae.preset import DIGIT_TILES, DIGIT_TILES_STEPS, CyclePreset
from cyclekeras.cycle_cvae.scores import (
    compare_with_base,
    count_active,
    save_pictures,
    tile_scores,
    training_scores,
)
from cyclekeras.cycle_cvae.unpaired import Pairs
from cyclekeras.errors import InputError, located, tell
from cyclekeras.io.array_shards import ArrayCache, read_array_shards, read_target_shards
from cyclekeras.io.arrays import Array, checked_rows, read_array
from cyclekeras.io.frames import numbered
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.streams import Stream, is_pattern
from cyclekeras.io.targets import class_indices, class_names, read_targets
from cyclekeras.io.writing import check_array_output, write_array
from cyclekeras.training.runs.budget import Budget
from cyclekeras.training.runs.presets import as_begun
from cyclekeras.training.runs.run import Run
from cyclekeras.training.runs.settings import Settings, fingerprint

TILES = "digit-tiles"
DEFAULT_STEPS = 4000
PICTURE_STEPS = 1000
_DEMO_STEPS = 2500
# A start takes this share of the run at most. One of fewer steps than these would show nothing.
_START_SHARE, _FEWEST_START_STEPS = 0.1, 50
_STEPS_PER_MINUTE = 5000


class Sides(NamedTuple):
    """Two unpaired collections. For labels, `y` holds indices and `y_form` the classes' names.

    With `caches`, which hold all the rows, `x` and `y` are samples.
    """

    x: Array
    y: np.ndarray
    y_form: Array | list[str]
    caches: tuple[ArrayCache, ...] = ()
    pairs: Pairs | None = None

    @property
    def fingerprint(self) -> str:
        return fingerprint(*self.caches or (self.x.values, self.y))


def train(name: str, flags: Flags) -> dict[str, Any]:
    if flags.data is None and flags.x is not None and flags.y is not None:
        source: Settings = {"x": str(Path(flags.x).absolute()), "y": str(Path(flags.y).absolute())}
    elif flags.data == TILES and flags.x is None and flags.y is None:
        source = {"data": TILES}
    else:
        raise InputError(f"{name} trains on --data {TILES}, or on --x FILE with --y FILE")
    source |= reading_settings(flags)
    # How y is read decides which defaults apply.
    sides = _read(source, with_settings(CyclePreset(), flags).y_kind)
    preset = CyclePreset.for_data(sides.x, sides.y_form, paired=flags.pairs is not None)
    if "network=dense" in flags.set:  # The other settings for pictures suit only their networks.
        preset = CyclePreset(pair_weight=preset.pair_weight)
    steps = PICTURE_STEPS if preset.network == "local" else DEFAULT_STEPS
    if flags.data:
        preset = dataclasses.replace(DIGIT_TILES, pair_weight=preset.pair_weight)
        steps = DIGIT_TILES_STEPS
    if flags.pairs is not None:
        source["pairs"] = str(Path(flags.pairs).absolute())
        pairs = read_pairs(flags.pairs, sides.x, sides.y_form, reading_from(flags))
        sides, source["contents"] = sides._replace(pairs=pairs), fingerprint(*pairs)
    budget = budget_from(flags, steps=steps)
    return _train(run_from(flags), source, sides, with_settings(preset, flags), budget, flags.seed)


def demo(run: Run) -> dict[str, Any]:
    source: Settings = {"data": TILES, "demo": True}
    budget = Budget(steps=_DEMO_STEPS)
    scores = _train(run, source, _read(source, DIGIT_TILES.y_kind), DIGIT_TILES, budget, seed=0)
    return {**scores, "picture": str(run.folder / "samples.png")}


def evaluate(run: Run, flags: Flags) -> dict[str, Any]:
    """Score the training files, or with `--x` and `--y` other ones."""
    refuse_flags(flags, "data pairs raw split set", "cycle-cvae")
    settings, model = run.settings, run.load()
    model.compile()
    if flags.x is None and flags.y is None:
        sides = _read(settings, settings["preset"]["y_kind"])
        if sides.fingerprint != settings["fingerprint"]:
            cause = "the files that this run was trained on have changed; --x and --y name others"
            raise InputError(cause, run.folder)
        return _scores(model, sides.x.values, sides.y, settings, flags.seed)
    if flags.x is None or flags.y is None:
        raise InputError("give both --x and --y, or neither")
    x = _rows(
        flags.x, "x", model.decoder.event_shape, model.x_scaling, reading_from(flags, run.settings)
    )
    return _scores(
        model, x, _targets(model, flags.y, reading_from(flags, settings)), {}, flags.seed
    )


def sample(run: Run, flags: Flags) -> dict[str, Any]:
    out = check_array_output(flags.out, flags.overwrite, [flags.given, *run.inputs])
    model, given = run.load(), None
    if flags.given is not None:
        y = _targets(model, flags.given, reading_from(flags, run.settings))
        given = np.array(model.class_names)[y] if model.has_labels else np.arange(1, len(y) + 1)
    elif model.has_labels:
        shares = np.array(run.settings["label_counts"]) / sum(run.settings["label_counts"])
        y = np.random.default_rng(flags.seed).choice(len(shares), flags.count, p=shares)
    else:
        raise InputError(
            "was trained on values of y; name the ones to use with --given", run.folder
        )
    # A table needs the decoder's noise to have the right spread; a picture is better without.
    noise = len(model.decoder.event_shape) == 1
    x = model.sample(y, 1 if given is None else flags.count, flags.seed, noise)
    x = x[:, 0] if given is None else x
    write_array(out, x, model.x_scaling and model.x_scaling.columns, given, overwrite=True)
    return {"out": str(out), "shape": list(x.shape)}


def encode(run: Run, file: str, flags: Flags) -> dict[str, Any]:
    """Write z for each row. A table also gets the row's y."""
    out, model = check_array_output(flags.out, flags.overwrite, [file, *run.inputs]), run.load()
    x = _rows(
        file, "x", model.decoder.event_shape, model.x_scaling, reading_from(flags, run.settings)
    )
    z = model.encode(x) if model.encoder else np.zeros((len(x), 0))
    columns = numbered("z", z.shape[1])
    if out.suffix.lower() == ".npy":
        if not columns:
            raise InputError("CycleBase has no z; write a .csv to get the y of each row", out)
        write_array(out, z, overwrite=True)
    elif model.has_labels:
        write_array(
            out,
            z[:, None],
            columns,
            np.array(model.class_names)[model.infer(x)],
            "y",
            overwrite=True,
        )
    else:
        y = model.infer(x).reshape(len(x), -1)
        names = model.y_scaling and model.y_scaling.columns
        columns += names or numbered("y", y.shape[1])
        write_array(out, np.hstack([z, y]), columns, overwrite=True)
    return {"out": str(out), "rows": len(x), "latent_size": z.shape[1]}


def _train(
    run: Run, source: Settings, sides: Sides, preset: CyclePreset, budget: Budget, seed: int
) -> dict[str, Any]:
    preset, recorded = as_begun(preset, run)
    settings: Settings = {"model": "cycle-cvae", **source, "seed": seed}
    settings |= {"preset": recorded, "fingerprint": sides.fingerprint}
    settings["columns"] = [sides.x.columns, getattr(sides.y_form, "columns", sides.y_form)]
    if isinstance(sides.y_form, list):
        settings["label_counts"] = np.bincount(sides.y).tolist()
    if sides.pairs is not None and not preset.pair_weight:
        raise InputError("--pairs needs a pair_weight above 0")
    sizes = [len(cache) for cache in sides.caches] or [len(sides.x), len(sides.y)]
    steps = math.ceil(max(sizes) / preset.batch_size)
    model: Any = run.start(settings, budget, lambda: _started(preset, sides, budget, steps, seed))
    compared = "data" in source and preset.latent_size > 0
    batches = _batches(model, sides, preset.batch_size, seed)
    slow_scores = compared or preset.network == "local"
    run.fit(model, batches, budget, steps, reserve_seconds=20 if slow_scores else 8)
    run.finish(model)

    scores = _scores(model, sides.x.values, sides.y, settings, seed)
    save_pictures(model, sides.x.values, sides.y, seed, run.folder)
    if compared:
        scores["cycle_base"] = compare_with_base(model, preset, seed, run.folder)
    if not model.mapping.get("settled", True):
        tell(
            "the data does not settle the mapping: equally good starts disagree about y. This "
            f"model has one of them; {'more' if sides.pairs else 'a few'} --pairs would choose"
        )
    return run.record_metrics(scores)


def _started(
    preset: CyclePreset, sides: Sides, budget: Budget, epoch_steps: int, seed: int
) -> CycleCVAE:
    """A new model, at the best of its starts."""
    model = preset.build(sides.x, sides.y_form, seed)
    timed = (budget.minutes or 0) * _STEPS_PER_MINUTE
    planned = budget.steps or (budget.epochs or 0) * epoch_steps or timed
    steps = int(min(preset.start_steps, _START_SHARE * planned))
    if preset.starts > 1 and steps >= min(preset.start_steps, _FEWEST_START_STEPS):
        x, y, pairs = sides.x.values, sides.y, sides.pairs
        model.choose_start(x, y, pairs, preset.starts, steps, preset.batch_size, seed)
    return model


def _batches(model: CycleCVAE, sides: Sides, size: int, seed: int) -> Iterable[Any]:
    def of_rows(x: np.ndarray, y: np.ndarray, seed: int) -> Iterator[Any]:
        return model.batches(x, y, size, seed=seed, pairs=sides.pairs).endless()

    def of_windows(x: Array, y: Array, seed: int) -> Iterator[Any]:
        rows = y.values if y.labels is None else class_indices(y.labels, model.class_names or [])
        return of_rows(x.values, rows, seed)

    if sides.caches:
        return Stream(sides.caches, size, of_windows, seed)
    return of_rows(sides.x.values, sides.y, seed)


def _read(source: Settings, y_kind: str) -> Sides:
    if "data" in source:
        pictures, labels = digit_tiles()
        return Sides(Array(pictures), labels, [str(label) for label in labels])
    x: Array
    y: Array | np.ndarray
    caches: tuple[ArrayCache, ...] = ()
    options = reading_of(source)
    if is_pattern(source["x"]) or is_pattern(source["y"]):
        caches = (
            read_array_shards(source["x"], None, options),
            read_target_shards(source["y"], y_kind, options),
        )
        x, sample = (cache.split()[0] for cache in caches)
        y = sample if sample.labels is None else sample.labels
    else:
        x, y = (
            read_array(source["x"], options=options),
            read_targets(source["y"], y_kind, options=options),
        )
    for path, rows in (source["x"], x), (source["y"], y):
        if len(rows) < 2:
            raise InputError("one row is too few to learn from", path)
    if isinstance(y, Array):
        return Sides(x, y.values, y, caches)
    classes = class_names(y)
    if len(classes) < 2:
        raise InputError("needs at least two different labels", source["y"])
    return Sides(x, class_indices(y, classes), classes, caches)


def _targets(model: Any, path: str, options: ReadOptions) -> np.ndarray:
    """The rows of a file of y, as class indices or as values."""
    if not model.has_labels:
        return _rows(path, "y", model.y_given_x.event_shape, model.y_scaling, options)
    names = np.asarray(read_targets(path, "labels", model.class_names, options=options))
    return class_indices(names, model.class_names, path)


def _rows(
    path: str,
    name: str,
    shape: tuple[int, ...],
    scaling: ColumnScaling | None,
    options: ReadOptions,
) -> np.ndarray:
    values = read_array(path, columns=scaling.columns if scaling else None, options=options).values
    with located(path):
        return checked_rows(values, name, shape)


def _scores(
    model: CycleCVAE, x: np.ndarray, y: np.ndarray, settings: Settings, seed: int
) -> dict[str, Any]:
    scores = tile_scores(model, seed) if "data" in settings else training_scores(model, x, y)
    mapping = {"mapping": dict(model.mapping)} if model.mapping else {}
    return scores | count_active(model, x, seed) | mapping
