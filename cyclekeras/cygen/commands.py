"""The commands of CyGen and its baselines."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import as_seed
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
from cyclekeras.cygen.base import LatentModel
from cyclekeras.cygen.defaults import is_images
from cyclekeras.cygen.inputs import SCALED
from cyclekeras.cygen.preset import LatentPreset
from cyclekeras.cygen.scores.chain_check import check_after_training
from cyclekeras.cygen.scores.evaluation import diagnose, save_pictures, score_codes, score_samples
from cyclekeras.cygen.scores.frechet import Features, classifier_features, fid, inception_features
from cyclekeras.datasets.splits import NAMES, load_sharded_split, load_split, shuffled_batches
from cyclekeras.datasets.toys import TOYS
from cyclekeras.errors import InputError, located, tell
from cyclekeras.io.array_shards import Sample
from cyclekeras.io.arrays import TABLE_SUFFIXES, Array, is_table, read_array
from cyclekeras.io.frames import numbered
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.streams import Stream, is_pattern, shard_paths
from cyclekeras.io.targets import read_targets
from cyclekeras.io.writing import check_array_output, write_array
from cyclekeras.training.runs.budget import Budget
from cyclekeras.training.runs.presets import as_begun
from cyclekeras.training.runs.run import Run
from cyclekeras.training.runs.settings import Settings, fingerprint

TABLE_STEPS = 8_000
IMAGE_STEPS = 20_000
_DEMO_STEPS = 1_500
_DEMO_SETTINGS: dict[str, Any] = {"pretraining": 0.85, "components": 8}
_IMAGES_SCORED_AFTER_TRAINING = 200


@dataclasses.dataclass(frozen=True)
class Drawing:
    """What `--set` can change in `sample` and `evaluate`."""

    sampler: str
    sampler_steps: int
    step_size: float
    start: str
    features: str = "inception"


def train(name: str, flags: Flags) -> dict[str, Any]:
    if flags.data is None:
        raise InputError(f"{name} needs --data: a file, or one of {', '.join(NAMES)}")
    source = flags.data if flags.data in NAMES else str(Path(flags.data).absolute())
    # The label decides how the data is read, and the data which defaults apply.
    chosen = with_settings(LatentPreset(), flags)
    rows, held_out = _read(source, "dev", chosen.label or None, flags.seed, reading_from(flags))
    defaults = LatentPreset.for_data(name, rows.values, chosen.preset)
    preset = with_settings(dataclasses.replace(defaults, conditional=bool(chosen.label)), flags)
    budget = budget_from(flags, steps=IMAGE_STEPS if is_images(rows.values) else TABLE_STEPS)
    return _train(
        run_from(flags),
        name,
        source,
        rows,
        held_out,
        preset,
        budget,
        flags.seed,
        reading_settings(flags),
    )


def demo(run: Run) -> dict[str, Any]:
    rows, held_out = load_split("pinwheel")
    preset = dataclasses.replace(LatentPreset.for_data("cygen", rows), **_DEMO_SETTINGS)
    budget = Budget(steps=_DEMO_STEPS)
    scores = _train(run, "cygen", "pinwheel", rows, held_out, preset, budget, 0, {"demo": True})
    return {**scores, "picture": str(run.folder / "samples.png")}


def evaluate(run: Run, flags: Flags) -> dict[str, Any]:
    refuse_flags(flags, "x y pairs raw", run.settings["model"])
    model, drawing = _load(run, flags)
    rows, held_out = _scored_rows(run.settings, flags)
    with located(flags.data or run.folder):
        model.scaled_rows(held_out.values, held_out.labels)  # Refuses rows of another kind.
    features = _features(drawing.features, rows) if is_images(held_out.values) else None
    scores, samples = score_samples(model, held_out, flags.seed)
    scores |= score_codes(model, rows, held_out, flags.seed)
    scores |= diagnose(model, held_out, flags.seed)
    if features:
        scores["fid"] = fid(samples, held_out.values, features)
    return {"split": flags.split if len(rows) else "all of --data", **scores}


def sample(run: Run, flags: Flags) -> dict[str, Any]:
    out = check_array_output(flags.out, flags.overwrite, [flags.given, *run.inputs])
    model, _ = _load(run, flags)
    label = run.settings["preset"]["label"] or "label"
    given, count = None, flags.count
    if flags.given is not None:
        given = np.asarray(
            read_targets(flags.given, "labels", model.classes or (), label, reading_from(flags))
        )
        with located(flags.given):
            model.class_indices(given)
    elif model.classes and out.suffix.lower() in TABLE_SUFFIXES:
        # The table gets its column of labels back.
        indices = ops.convert_to_numpy(model.mixture.sample_labels(count, as_seed(flags.seed)))
        given, count = np.array(model.classes)[indices], 1
    x = model.sample(count, flags.seed, given)
    write_array(
        out,
        x,
        run.settings["columns"] if len(model.row_shape) == 1 else None,
        given,
        label,
        overwrite=True,
    )
    shape = x.shape if flags.given or given is None else x[:, 0].shape
    return {"out": str(out), "shape": list(shape)}


def encode(run: Run, file: str, flags: Flags) -> dict[str, Any]:
    out = check_array_output(flags.out, flags.overwrite, [file, *run.inputs])
    values = read_array(
        file, None, run.settings["columns"], reading_from(flags, run.settings)
    ).values
    with located(file):
        z = run.load().encode(values)
    write_array(out, z, numbered("z", z.shape[1]), overwrite=True)
    return {"out": str(out), "shape": list(z.shape)}


def score(run: Run, file: str, flags: Flags) -> dict[str, Any]:
    """Write the log-density of each row. Under a conditional model, that is given its label."""
    out = check_array_output(flags.out, flags.overwrite, [file, *run.inputs])
    model, settings = run.load(), run.settings
    label = (settings["preset"]["label"] or None) if model.classes and is_table(file) else None
    rows = read_array(file, label, settings["columns"], reading_from(flags, settings))
    with located(file):
        found = model.log_density(rows.values, rows.labels, seed=flags.seed)
    write_array(out, found[:, None], ["log_density"], overwrite=True)
    return {"out": str(out), "rows": len(found), "mean_log_density": float(found.mean())}


def _train(
    run: Run,
    name: str,
    source: str,
    rows: Array,
    held_out: Array,
    preset: LatentPreset,
    budget: Budget,
    seed: int,
    more: Settings,
) -> dict[str, Any]:
    preset, recorded = as_begun(preset, run)
    settings: Settings = more | {
        "model": name,
        "data": source,
        "fingerprint": _fingerprint(rows),
        "columns": rows.columns,
        "seed": seed,
        "preset": recorded,
    }
    if preset.conditional and rows.labels is not None:
        settings["label_digest"] = fingerprint(rows.labels.tolist())
    model: Any = run.start(settings, budget, lambda: preset.build(name, rows, seed))
    images = is_images(rows.values)
    # What is left to do after training: the mixture, the samples, their check and the pictures.
    reserve = min(60.0 if images else 20.0, 0.4 * 60 * (budget.minutes or 0))
    count = len(rows.cache if isinstance(rows, Sample) else rows)
    size = min(preset.batch, count)

    def batches_of(part: Array, seed: int) -> Iterator[Any]:
        scaled, labels = model.scaled_rows(part.values, part.labels)
        return (
            ({SCALED: scaled[picks]}, labels[picks])
            for picks in shuffled_batches(len(part), size, seed)
        )

    if source not in TOYS:
        tell(f"training on {count:,} rows; {len(held_out):,} more are held out for the scores")
    batches: Iterable[Any] = batches_of(rows, seed)
    if isinstance(rows, Sample):
        batches = Stream([rows.cache], size, batches_of, seed)
    model.fits_mixture_itself = False
    run.fit(model, batches, budget, math.ceil(count / size), reserve)
    model.fit_mixture(rows.values, rows.labels)
    run.finish(model)

    check = check_after_training(model, held_out, seed)
    if check["holds"] is False and model.sampler.start == "noise":
        tell("the chain does not hold: train longer, or sample with start=mixture and few steps")
    if images:
        shuffled = np.random.default_rng(0).permutation(len(held_out))
        held_out = held_out.take(shuffled[:_IMAGES_SCORED_AFTER_TRAINING])
    scores, samples = score_samples(model, held_out, seed)
    save_pictures(model, held_out, samples, run.folder)
    return run.record_metrics({"steps": model.steps_taken, **scores, "chain_check": check})


def _read(
    source: str, split: str, label: str | None, seed: int, options: ReadOptions
) -> tuple[Array, Array]:
    if not is_pattern(source):
        return load_split(source, split, label, seed, options)
    if split != "dev":
        raise InputError("shards have no test part; their held-out rows are --split dev", source)
    return load_sharded_split(source, label, options)


def _scored_rows(settings: Settings, flags: Flags) -> tuple[Array, Array]:
    """The training rows and those to score. Of other data than the run's, all are scored."""
    label, source = settings["preset"]["label"] or None, flags.data or settings["data"]
    options = reading_from(flags, settings) if flags.data else reading_of(settings)
    with contextlib.suppress(*[InputError] * bool(flags.data)):  # Too few rows to train on.
        rows, held_out = _read(source, flags.split, label, settings["seed"], options)
        if _fingerprint(rows) == settings["fingerprint"]:
            return rows, held_out
        if flags.data in NAMES:
            return Array(held_out.values[:0]), held_out
    if not flags.data:
        raise InputError(
            "has changed since this run was trained on it; --data scores it anyway", source
        )
    parts = [read_array(path, label, settings["columns"], options) for path in shard_paths(source)]
    labels = None if parts[0].labels is None else np.concatenate([part.labels for part in parts])
    values = np.concatenate([part.values for part in parts])
    return Array(values[:0]), Array(values, settings["columns"], labels)


def _fingerprint(rows: Array) -> str:
    return fingerprint(rows.cache if isinstance(rows, Sample) else rows.values)


def _load(run: Run, flags: Flags) -> tuple[LatentModel, Drawing]:
    model = run.load()
    drawing = with_settings(Drawing(*dataclasses.astuple(model.sampler)), flags)
    model.sampler = type(model.sampler)(*dataclasses.astuple(drawing)[:-1])
    return model, drawing


def _features(choice: str, rows: Array) -> Features | None:
    if choice == "none":
        return None
    if choice == "inception":
        try:
            return inception_features(rows.values.shape[1:])
        except InputError as error:
            # Offline, the other scores are still worth having.
            tell(f"no FID: {error}")
            return None
    if choice == "classifier" and rows.labels is not None:
        return classifier_features(rows.values, rows.labels)
    if choice.endswith(".keras") and Path(choice).is_file():
        return Features(Path(choice).name, keras.saving.load_model(choice, compile=False))
    raise InputError(
        f"--set features={choice}: choose inception, none, FILE.keras or, with labels, classifier"
    )
