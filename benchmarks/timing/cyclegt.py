"""Graphs and text at the paper's sizes, as CycleGT runs them."""

import functools
from pathlib import Path

import cyclekeras as ck
from cyclekeras.graph_text.preset import PAPER
from timing import clocks, graph_text

DEV_ROWS = 1642
"""CycleGT's dev file has this many, a graph for each text."""


def cases(folder: Path) -> clocks.Cases:
    model = functools.cache(lambda: graph_text.build(PAPER))
    steps = functools.cache(lambda: graph_text.steps(model(), [32], [60]))

    def beam_search() -> clocks.Row:
        steps()  # Untrained, it would write texts of the greatest length.
        rows = [entry.graph for entry in ck.data.load_webnlg("dev") for _ in entry.texts]
        spread = [rows[i * len(rows) // DEV_ROWS] for i in range(DEV_ROWS)]
        return clocks.on_rows(
            "graphs", [DEV_ROWS], functools.partial(model().verbalize, check=False), spread
        )

    yield "step", steps
    yield "beam", beam_search
