"""The `check` command. It needs no Keras, so it answers at once."""

import dataclasses
import math
from pathlib import Path
from typing import Any

from cyclekeras.cli.flags import Flags, reading_from, with_settings
from cyclekeras.errors import InputError
from cyclekeras.io.conditional_tables import NamedTable, read_conditional_table
from cyclekeras.io.ownership import check_output, drafted
from cyclekeras.theory.precision import conditional_table
from cyclekeras.theory.supports_picture import draw_supports
from cyclekeras.theory.tables import Support, Witness, check_tables

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_PRINTED_CELLS = 20_000_000


@dataclasses.dataclass(frozen=True)
class Settings:
    """What `--set` can change. With `blocks`, each joint covers only its own rows and columns."""

    tolerance: float | None = None
    blocks: bool = False


def check(flags: Flags) -> dict[str, Any]:
    settings = with_settings(Settings(), flags)
    if not isinstance(settings.tolerance, int | float | None):
        raise InputError(f"--set tolerance: expected a number, not {settings.tolerance!r}")
    if flags.out is not None and Path(flags.out).suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"the picture must end in {', '.join(_PICTURE_SUFFIXES)}", flags.out)
    if flags.out is not None:
        check_output(flags.out, flags.overwrite, [flags.x_given_z, flags.z_given_x])
    p_file = read_conditional_table(flags.x_given_z, reading_from(flags))
    q_file = read_conditional_table(flags.z_given_x, reading_from(flags)).ordered_like(p_file)
    p = conditional_table(p_file.values, "x", settings.tolerance, flags.x_given_z)
    q = conditional_table(q_file.values, "z", settings.tolerance, flags.z_given_x)
    try:
        verdict = check_tables(p, q)
    except InputError as error:
        raise InputError(str(error), f"{flags.x_given_z} and {flags.z_given_x}") from None
    if flags.out is not None:
        with drafted(Path(flags.out)) as draft:
            draw_supports(draft, p.values, q.values, verdict)

    shown = verdict.supports or verdict.stationary
    cells = len(shown) * math.prod(p.values.shape)
    if len(shown) > 1 and cells > _MOST_PRINTED_CELLS and not settings.blocks:
        raise InputError(f"{len(shown)} whole joints are too much to print; add --set blocks=true")

    def joint(support: Support) -> list[list[float]]:
        return (support.block if settings.blocks else support.joint).tolist()

    result: dict[str, Any] = {
        "compatible": verdict.compatible,
        "determinate": verdict.determinate,
        "joints": [joint(support) for support in verdict.supports],
        "supports": [_lines(support, p_file) for support in verdict.supports],
        "witness": None if verdict.witness is None else _describe(verdict.witness),
        "tolerance": dict(zip(("x_given_z", "z_given_x"), verdict.tolerances, strict=True)),
    }
    if not verdict.compatible:
        result["gibbs"] = [
            {
                "joint": joint(support),
                **_lines(support, p_file),
                "distance_from_x_given_z": support.distance_from_x_given_z,
                "distance_from_z_given_x": support.distance_from_z_given_x,
            }
            for support in verdict.stationary
        ]
    return result


def _lines(support: Support, table: NamedTable) -> dict[str, list[Any]]:
    """The support's rows and columns: their names, or else their numbers from 1."""
    lines = {"rows": (support.rows, table.rows), "columns": (support.columns, table.columns)}
    return {
        key: [names[index] if names else int(index) + 1 for index in indices]
        for key, (indices, names) in lines.items()
    }


def _describe(witness: Witness) -> dict[str, Any]:
    entries = zip(witness.cells, witness.x_given_z, witness.z_given_x, strict=True)
    return {
        "kind": witness.kind,
        "explanation": str(witness),
        "cells": [
            {"row": row + 1, "column": column + 1, "x_given_z": p, "z_given_x": q}
            for (row, column), p, q in entries
        ],
    }
