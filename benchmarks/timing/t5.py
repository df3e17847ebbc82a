"""T5-small as the writer: that of `--t5_run`, or one that took over from an untrained cycle."""

import functools
import json
from functools import partial
from pathlib import Path
from typing import Any

import keras

import cyclekeras as ck
from timing import clocks, graph_text, options
from timing.files import write_lines
from timing.stored import Stored

ROWS = (1, 5, 50)


@functools.cache
def model() -> Any:
    if not options.T5_RUN.value:
        preset = ck.models.T5Preset(dtype=options.DTYPE.value)
        return preset.take_over(graph_text.build(preset), graph_text.corpus()[0])
    trained = ck.training.Run(options.T5_RUN.value).load()
    config = json.dumps(trained.get_config())
    copy = trained.from_config(
        json.loads(config.replace(trained.dtype_policy.name, options.DTYPE.value))
    )
    copy.set_weights(trained.get_weights())
    copy.compile(keras.optimizers.Adam(1e-5))
    return copy


def cases(folder: Path) -> clocks.Cases:
    graphs = [entry.graph for entry in graph_text.queries()]
    stored = Stored(model, folder, {"model": "graph-text"})

    def served(size: int) -> clocks.Work:
        return graph_text.verbalize_request(stored, graphs[:size])

    def words(size: int) -> list[Any]:
        records = [{"triples": graph} for graph in graphs[:size]]
        return ["verbalize", stored.run, write_lines(folder / "graphs.jsonl", records)]

    yield "verbalize/python", lambda: clocks.on_rows("graphs", ROWS, model().verbalize, graphs)
    yield from stored.cases()
    if clocks.ON_TENSORFLOW:
        yield "verbalize/saved_model", partial(clocks.calls, "graphs", ROWS, served)
    yield "verbalize/command", partial(clocks.commands, "graphs", ROWS[:1], words)
    yield "step", lambda: graph_text.steps(model(), [8], [4])
