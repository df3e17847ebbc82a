"""T5-small as the writer: that of `--t5_run`, or one that took over from an untrained cycle."""

import functools
import json
from pathlib import Path
from typing import Any

import keras

import cyclekeras as ck
from timing import clocks, graph_text, options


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
    yield "verbalize/python", lambda: clocks.on_rows("graphs", (1, 10), model().verbalize, graphs)
    yield "step", lambda: graph_text.steps(model(), [8], [4])
