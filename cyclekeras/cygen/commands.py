"""The commands of CyGen and its baselines."""

import dataclasses
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from cyclekeras.backend import as_seed
from cyclekeras.cli.flags import Flags, budget_from, run_from, with_settings
from cyclekeras.cygen.base import LatentModel
from cyclekeras.cygen.preset import LatentPreset, is_images
from cyclekeras.cygen.scores.evaluation import diagnose, save_pictures, score_codes, score_samples
from cyclekeras.cygen.scores.frechet import Features, classifier_features, fid, inception_features
from cyclekeras.datasets.splits import NAMES, load_sharded_split, load_split, shuffled_batches
from cyclekeras.errors import InputError, located
from cyclekeras.io.array_shards import Sample
from cyclekeras.io.arrays import TABLE_SUFFIXES, Array, read_array
from cyclekeras.io.streams import Stream, is_pattern
from cyclekeras.io.targets import read_targets
from cyclekeras.io.writing import check_output, write_array
from cyclekeras.training.runs.budget import Budget
from cyclekeras.training.runs.run import Run
from cyclekeras.training.runs.settings import fingerprint

TABLE_STEPS = 8_000
IMAGE_STEPS = 20_000
_DEMO_STEPS = 1_500
_DEMO_SETTINGS: dict[str, Any] = {"pretraining": 0.85, "flow_steps": 1, "components": 32}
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
    rows, held_out = _read(source, "dev", chosen.label or None, flags.seed)
    defaults = LatentPreset.for_data(name, rows.values, chosen.preset)
    preset = with_settings(dataclasses.replace(defaults, conditional=bool(chosen.label)), flags)
    budget = budget_from(flags, steps=IMAGE_STEPS if is_images(rows.values) else TABLE_STEPS)
    return _train(run_from(flags), name, source, rows, held_out, preset, budget, flags.seed)


def demo(out: Path) -> dict[str, Any]:
    run = Run(out / "pinwheel", overwrite=True)
    preset, budget = LatentPreset(**_DEMO_SETTINGS), Budget(steps=_DEMO_STEPS)
    scores = _train(run, "cygen", "pinwheel", *load_split("pinwheel"), preset, budget, seed=0)
    return {**scores, "picture": str(run.folder / "samples.png")}


def evaluate(run: Run, flags: Flags) -> dict[str, Any]:
    settings, (model, drawing) = run.settings, _load(run, flags)
    label = settings["preset"]["label"] or None
    rows, held_out = _read(settings["data"], flags.split, label, settings["seed"])
    if _fingerprint(rows) != settings["fingerprint"]:
        raise InputError("has changed since this run was trained on it", settings["data"])
    features = _features(drawing.features, rows) if is_images(rows.values) else None
    scores, samples = score_samples(model, held_out, flags.seed)
    scores |= score_codes(model, rows, held_out, flags.seed)
    scores |= diagnose(model, held_out, flags.seed)
    if features:
        scores["fid"] = fid(samples, held_out.values, features)
    return {"split": flags.split, **scores}


def sample(run: Run, flags: Flags) -> dict[str, Any]:
    out, (model, _) = check_output(flags.out), _load(run, flags)
    label = run.settings["preset"]["label"] or "label"
    given, count = None, flags.count
    if flags.given is not None:
        given = np.asarray(read_targets(flags.given, "labels", model.classes or (), label))
        with located(flags.given):
            model.class_indices(given)
    elif model.classes and out.suffix.lower() in TABLE_SUFFIXES:
        # The table gets its column of labels back.
        indices = ops.convert_to_numpy(model.mixture.sample_labels(count, as_seed(flags.seed)))
        given, count = np.array(model.classes)[indices], 1
    x = model.sample(count, flags.seed, given)
    write_array(
        out, x, run.settings["columns"] if len(model.row_shape) == 1 else None, given, label
    )
    shape = x.shape if flags.given or given is None else x[:, 0].shape
    return {"out": str(out), "shape": list(shape)}


def encode(run: Run, file: str, flags: Flags) -> dict[str, Any]:
    out, settings = check_output(flags.out), run.settings
    values = read_array(file, columns=settings["columns"]).values
    with located(file):
        z = run.load().encode(values)
    write_array(out, z, [f"z{index + 1}" for index in range(z.shape[1])])
    return {"out": str(out), "shape": list(z.shape)}


def _train(
    run: Run,
    name: str,
    source: str,
    rows: Array,
    held_out: Array,
    preset: LatentPreset,
    budget: Budget,
    seed: int,
) -> dict[str, Any]:
    settings = {
        "model": name,
        "data": source,
        "fingerprint": _fingerprint(rows),
        "columns": rows.columns,
        "seed": seed,
        "preset": dataclasses.asdict(preset),
    }
    if preset.conditional and rows.labels is not None:
        settings["label_digest"] = fingerprint(rows.labels.tolist())
    model: Any = run.start(settings, budget, lambda: preset.build(name, rows, seed))
    images = is_images(rows.values)
    # What is left to do after training: the mixture, the samples and the pictures.
    reserve = min(60.0 if images else 20.0, 0.4 * 60 * (budget.minutes or 0))
    count = len(rows.cache if isinstance(rows, Sample) else rows)
    size = min(preset.batch, count)

    def batches_of(part: Array, seed: int) -> Iterator[Any]:
        x, labels = model.as_batch(part.values, part.labels)
        return (
            ({"scaled": x["scaled"][picks]}, *([] if labels is None else [labels[picks]]))
            for picks in shuffled_batches(len(part), size, seed)
        )

    batches: Iterable[Any] = batches_of(rows, seed)
    if isinstance(rows, Sample):
        batches = Stream([rows.cache], size, batches_of, seed)
    model.fits_mixture_itself = False
    run.fit(model, batches, budget, math.ceil(count / size), reserve)
    model.fit_mixture(rows.values, rows.labels)
    run.finish(model)

    if images:
        shuffled = np.random.default_rng(0).permutation(len(held_out))
        held_out = held_out.take(shuffled[:_IMAGES_SCORED_AFTER_TRAINING])
    scores, samples = score_samples(model, held_out, seed)
    save_pictures(model, held_out, samples, run.folder)
    return run.record_metrics({"steps": model.steps_taken, **scores})


def _read(source: str, split: str, label: str | None, seed: int) -> tuple[Array, Array]:
    if not is_pattern(source):
        return load_split(source, split, label, seed)
    if split != "dev":
        raise InputError("shards have no test part; their held-out rows are --split dev", source)
    return load_sharded_split(source, label)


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
            print(f"cyclekeras: no FID: {error}", file=sys.stderr)
            return None
    if choice == "classifier" and rows.labels is not None:
        return classifier_features(rows.values, rows.labels)
    if choice.endswith(".keras") and Path(choice).is_file():
        return Features(Path(choice).name, keras.saving.load_model(choice, compile=False))
    raise InputError(
        f"--set features={choice}: choose inception, none, FILE.keras or, with labels, classifier"
    )
