"""The command's flags, and what several commands make of them."""

import dataclasses
import json
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from absl import flags

from cyclekeras.errors import InputError
from cyclekeras.io.options import ReadOptions

if TYPE_CHECKING:
    from cyclekeras.training.runs.budget import Budget
    from cyclekeras.training.runs.run import Run
    from cyclekeras.training.runs.settings import Settings

Flags = flags.FlagValues
Preset = TypeVar("Preset")

READING_FLAGS = " ".join(vars(ReadOptions()))
_STARTED = time.monotonic()


def define_flags() -> Flags:
    """A fresh set of our flags, apart from the global ones that libraries add to."""
    values = Flags()
    for name, description in {
        "out": "The folder or file to write.",
        "data": "A named data set, or a file. For evaluate: the data to score.",
        "graphs": "Graphs: JSON Lines, a table, RDF, WebNLG XML or CycleGT JSON.",
        "texts": "Texts: .txt, JSON Lines, a table, WebNLG XML or CycleGT JSON.",
        "pairs": "Examples of both sides that belong together, such as graphs with their texts.",
        "init": "Go on from the model of this run, and add the new names and relations to it.",
        "reader": "The network that reads texts: lstm, or a pretrained encoder's name or folder.",
        "relations": "The relations to extract: a list of names, or graphs that use them.",
        "x": "The side with many forms: a table, .npy, .npz or a folder of images.",
        "y": "The other side. Its rows are not paired with those of --x.",
        "given": "Draw --count samples for each row of this file: labels, or some columns.",
        "x_given_z": "p(x|z): a row per x, a column per z; columns sum to 1.",
        "z_given_x": "q(z|x): a row per x, a column per z; rows sum to 1.",
        "decimal": "The decimal mark, . or , of a table whose numbers fit both.",
        "resize": "The size that the images of a folder get: WxH, or N.",
        "sheet": "The sheet to read from a workbook that has several.",
        "language": "The language of the labels to take from RDF, such as de.",
    }.items():
        flags.DEFINE_string(name, None, description, flag_values=values)
    for name, (default, least, description) in {
        "epochs": (None, 1, "Train for this many passes over the data."),
        "steps": (None, 1, "Train for this many batches."),
        "seed": (0, 0, "Seeds all randomness."),
        "count": (None, 1, "How many samples to draw, or filled tables."),
        "variations": (1, 1, "How many texts to write for each graph."),
    }.items():
        flags.DEFINE_integer(name, default, description, least, flag_values=values)
    flags.DEFINE_bool(
        "header",
        None,
        "A first row that may be data is a header; --noheader says that it is data.",
        flag_values=values,
    )
    flags.DEFINE_bool(
        "check", True, "Read each text back; --nocheck is faster.", flag_values=values
    )
    flags.DEFINE_string(
        "base", "http://example.org/", "The start of the IRIs of new names.", flag_values=values
    )
    flags.DEFINE_float(
        "threshold",
        None,
        "The least confidence of a triple, from 0 to 1.",
        0,
        1,
        flag_values=values,
    )
    flags.DEFINE_float("minutes", None, "End the whole command in this time.", flag_values=values)
    flags.DEFINE_float(
        "checkpoint_seconds", None, "The time between checkpoints.", 0, flag_values=values
    )
    for name, description in {
        "overwrite": "Replace the run or the file that --out names.",
        "resume_anyway": "Resume although the data, the budget or the settings differ.",
        "halves": "WebNLG's 50%:50% split instead of 100%:100%.",
        "include_names": "Export the training graphs' names too, to find them in raw text.",
        "raw": "Ignore the entity lists that come with texts.",
        "faithful": "Print each text's faithfulness, and put the best first.",
    }.items():
        flags.DEFINE_bool(name, False, description, flag_values=values)
    for name, (first, choices, description) in {
        "split": ("dev", ["dev", "test"], "The held-out part to score."),
        "format": ("json", ["json", "turtle", "ntriples"], "What extract prints."),
        "generator": ("lstm", ["lstm", "t5"], "The network that writes texts."),
        "graph_encoder": (None, ["dense", "tfgnn"], "The network that reads graphs."),
        "baseline": (None, ["rule-based", "umt"], "Train this baseline instead of the model."),
    }.items():
        flags.DEFINE_enum(name, first, choices, description, flag_values=values)
    flags.DEFINE_multi_string(
        "set",
        [],
        "NAME=VALUE changes a setting of the preset, and may be repeated",
        flag_values=values,
    )
    return values


def budget_from(values: Flags, **default: Any) -> "Budget":
    """The budget that the flags give, or else `default`, such as `minutes=20`."""
    from cyclekeras.training.runs.budget import Budget

    given = {name: values[name].value for name in ("epochs", "steps", "minutes")}
    given = {name: value for name, value in given.items() if value is not None}
    return Budget(**(given or default), started=_STARTED)


def reading_from(values: Flags, settings: Mapping[str, Any] | None = None) -> ReadOptions:
    """How to read files. A run's size of images and its language hold for new files too."""
    kept = {
        k: v for k, v in (settings or {}).get("reading", {}).items() if k in ("resize", "language")
    }
    return ReadOptions(**kept | reading_settings(values).get("reading", {}))


def reading_settings(values: Flags) -> "Settings":
    """What a run keeps of those flags, to read its own files again."""
    given = {name: values[name].value for name in READING_FLAGS.split() if values[name].present}
    return {"reading": given} if given else {}


def reading_of(settings: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**settings.get("reading", {}))


def run_from(values: Flags) -> "Run":
    """The run that `train` writes, with what the flags allow it to do."""
    from cyclekeras.training.runs.run import Run

    chosen = [name for name in values if values[name].present]
    chosen += list(reading_settings(values))
    chosen += [assignment.partition("=")[0] for assignment in values.set]
    return Run(
        values.out, values.overwrite, values.resume_anyway, values.checkpoint_seconds, chosen
    )


def refuse_flags(values: Flags, names: str, model: str) -> None:
    """Refuse flags that the command has only for other kinds of run."""
    for name in names.split():
        if values[name].present:
            raise InputError(f"a {model} run takes no --{name} here")


def with_settings[Preset](preset: Preset, values: Flags) -> Preset:
    """A copy of a preset, a dataclass, with each `--set NAME=VALUE` applied."""
    settings = dict(vars(preset))
    for assignment in values.set:
        name, _, text = assignment.partition("=")
        if name not in settings:
            raise InputError(f"--set {name}: the settings are {', '.join(settings)}")
        settings[name] = _like(getattr(preset, name), text, name)
    return dataclasses.replace(preset, **settings)  # type: ignore[type-var]


def _like(default: Any, text: str, name: str) -> Any:
    if isinstance(default, str):
        return text
    try:
        # The keys of an object are names, whose case counts.
        value = json.loads(text if isinstance(default, dict) else text.lower())
    except ValueError:
        value = text
    widened = {(int, float): float, (list, tuple): tuple}.get((type(value), type(default)))
    if widened is None and default is not None and type(value) is not type(default):
        raise InputError(f"--set {name}: expected a value like {json.dumps(default)}, not {text!r}")
    return widened(value) if widened else value
