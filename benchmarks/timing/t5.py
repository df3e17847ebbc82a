"""T5-small as the writer, a few steps after it took over from an untrained LSTM cycle."""

import functools
from pathlib import Path

import cyclekeras as ck
from timing import clocks, graph_text, options


def cases(folder: Path) -> clocks.Cases:
    preset = ck.models.T5Preset(dtype=options.DTYPE.value)
    model = functools.cache(
        lambda: preset.take_over(graph_text.build(preset), graph_text.corpus()[0])
    )
    graphs = [entry.graph for entry in graph_text.queries()]
    yield "step", lambda: graph_text.steps(model(), [8], [4])
    yield "verbalize/python", lambda: clocks.on_rows("graphs", (1, 10), model().verbalize, graphs)
