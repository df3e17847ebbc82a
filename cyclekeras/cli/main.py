"""Checks the command line, then hands over to the module of the model's family.

A family's module has `train(name, flags)`, and those of `evaluate`, `sample`, `encode`,
`score`, `impute`, `verbalize` and `extract` that it supports, each `(run, *files, flags)`. They
return one JSON object, a list of them for JSON Lines, or text to print as it is.
"""

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from absl import flags as absl_flags

from cyclekeras.cli.flags import READING_FLAGS, Flags, define_flags
from cyclekeras.cli.quiet import import_library_quietly
from cyclekeras.cli.routing import run_kind
from cyclekeras.errors import DivergenceError, InputError
from cyclekeras.io.ownership import is_run_folder


class Command(NamedTuple):
    summary: str
    arguments: str = ""
    required: str = ""
    optional: str = ""


class Family(NamedTuple):
    module: str
    inputs: str


FAMILIES = {
    "graph-text": Family(
        "graph_text",
        "data halves graphs texts pairs raw init reader generator graph_encoder baseline",
    ),
    "cycle-cvae": Family("cycle_cvae", "data x y pairs"),
    **dict.fromkeys(["cygen", "vae", "dae", "bigan", "gibbsnet"], Family("cygen", "data")),
    # The two models between which `cygen` chooses.
    "table-cygen": Family("cygen.tables", "data"),
    "continuous-cygen": Family("cygen", "data"),
}
# The key of each result, with the module that trains it and its folder.
_DEMOS = {
    "graph_text": ("graph_text", "graph-text"),
    "cycle_cvae": ("cycle_cvae", "digit-tiles"),
    "generative": ("cygen", "pinwheel"),
}
COMMANDS = {
    "demo": Command("Train small models and show what they learnt.", "", "out", "overwrite"),
    "train": Command(
        f"Train or resume a model: {', '.join(FAMILIES)}.",
        "MODEL",
        "out",
        "epochs steps minutes seed set overwrite resume_anyway checkpoint_seconds",
    ),
    "verbalize": Command(
        "Write texts for graphs.", "RUN GRAPHS", "", "variations faithful check seed"
    ),
    "extract": Command(
        "Find the triples in texts.", "RUN TEXTS", "", "threshold relations format base"
    ),
    "sample": Command(
        "Draw samples into a table, .npy or .png.", "RUN", "count out", "given seed set overwrite"
    ),
    "impute": Command("Fill a table's empty cells.", "RUN FILE", "out", "count seed set overwrite"),
    "encode": Command("Write the latent code of each row.", "RUN FILE", "out", "overwrite"),
    "score": Command("Write how unusual each row is.", "RUN FILE", "out", "seed overwrite"),
    "evaluate": Command("Score a finished run.", "RUN", "", "data x y split pairs raw seed set"),
    "export": Command(
        "Write the next SavedModel version for TF Serving.", "RUN", "out", "include_names"
    ),
    "check": Command(
        "Are two conditional tables compatible?", "", "x_given_z z_given_x", "out set overwrite"
    ),
}


def main(argv: Sequence[str] | None = None) -> None:
    """Results go to standard output as JSON. Bad input exits with 2, a failed run with 1."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words == ["help"] or {"-h", "--help"} & set(words):
        print(_usage())
        return
    try:
        name, arguments, flags = _parse(words)
        # Whatever a library prints must not end up among the results.
        with contextlib.redirect_stdout(sys.stderr):
            result = _dispatch(name, arguments, flags)
        for record in result if isinstance(result, list) else [result]:
            is_text = isinstance(record, str)
            text = record if is_text else f"{json.dumps(record, ensure_ascii=False)}\n"
            # JSON and RDF are UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, absl_flags.Error, OSError, DivergenceError) as error:
        print(f"cyclekeras: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, DivergenceError | ConnectionError) else 2)
    except KeyboardInterrupt:
        sys.exit(130)


def _parse(words: list[str]) -> tuple[str, list[str], Flags]:
    flags = define_flags()
    name, *arguments = flags(["cyclekeras", *words])[1:] or [""]
    if name not in COMMANDS:
        raise InputError(f"unknown command {name!r}; the commands are {', '.join(COMMANDS)}")
    command = COMMANDS[name]
    missing = any(flags[flag].value is None for flag in command.required.split())
    if missing or len(arguments) != len(command.arguments.split()):
        expanded = name == "train" and len(arguments) > 1
        hint = "; put a pattern of shards in quotes, as in 'parts/*.csv'" if expanded else ""
        raise InputError(f"usage: {_synopsis(name)}{hint}")
    allowed = f"{command.required} {command.optional}"
    if name not in ("demo", "export"):
        allowed += f" {READING_FLAGS}"
    if name == "train":
        if arguments[0] not in FAMILIES:
            raise InputError(f"unknown model {arguments[0]!r}; choose from {', '.join(FAMILIES)}")
        allowed += f" {FAMILIES[arguments[0]].inputs}"
    for flag in flags:
        if flags[flag].present and flag not in allowed.split():
            raise InputError(f"{name} takes no --{flag}; its flags are {allowed.split()}")
    return name, arguments, flags


def _dispatch(name: str, arguments: list[str], flags: Flags) -> Any:
    if name == "check":
        from cyclekeras.cli.check import check

        return check(flags)
    import_library_quietly()
    if name == "demo":
        return _demo(Path(flags.out), flags.overwrite)
    if name == "train":
        from cyclekeras.backend import cluster_scope

        kind = run_kind(arguments[0], flags)
        with cluster_scope():
            return _module(FAMILIES[kind].module).train(kind, flags)

    from cyclekeras.serving import export_next_version
    from cyclekeras.training import Run

    run = Run(arguments[0])
    if name == "export":
        model, options = run.load(), {"include_names": True} if flags.include_names else {}
        path = export_next_version(model, flags.out, **options)
        return {"saved_model": str(path), **model.export_contents(**options)}
    kind = run.settings.get("model", "nameless")
    action = getattr(_module(FAMILIES[kind].module), name, None) if kind in FAMILIES else None
    if action is None:
        raise InputError(f"holds a {kind} model, which cannot {name}", run.folder)
    return action(run, *arguments[1:], flags)


def _demo(out: Path, overwrite: bool) -> dict[str, Any]:
    """A second demo replaces the first, but no other run that happens to have the same name."""
    from cyclekeras.training import Run

    for folder in (out / name for _, name in _DEMOS.values()):
        if is_run_folder(folder) and not (overwrite or Run(folder).settings.get("demo")):
            raise InputError(
                "holds a run; give another --out, or --overwrite to replace it", folder
            )
    return {
        key: _module(module).demo(Run(out / name, overwrite=True))
        for key, (module, name) in _DEMOS.items()
    }


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"cyclekeras.{name}.commands")


def _synopsis(name: str) -> str:
    command = COMMANDS[name]
    required = [f"--{flag} {flag.upper()}" for flag in command.required.split()]
    optional = [f"[--{flag}]" for flag in command.optional.split()]
    return " ".join(["cyclekeras", name, *command.arguments.split(), *required, *optional])


def _usage() -> str:
    flags = define_flags()
    commands = [f"  {_synopsis(name)}\n      {c.summary}" for name, c in COMMANDS.items()]
    inputs = [f"  {name:<18}--{' --'.join(f.inputs.split())}" for name, f in FAMILIES.items()]
    described = [f"  --{name:<20}{flags[name].help.splitlines()[0].rstrip('.;')}" for name in flags]
    return "\n".join(
        ["Commands:", *commands, "\nInputs of train:", *inputs, "\nFlags:", *described]
    )
