"""Graphs and text at the default sizes: trained on WebNLG, and queried with its test set."""

import dataclasses
import functools
import random
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cyclekeras as ck
from cyclekeras.graph_text.corpus import Entry, Graph, Text
from cyclekeras.graph_text.preprocessing.bucketing import encode_graphs
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.string_ops import pad_rows
from timing import clocks, options
from timing.files import write_lines
from timing.stored import Stored

ROWS = (1, 50, 500)
_PAST_THE_START = 0.1
_BATCHED_ROWS = 3200


@functools.cache
def corpus() -> tuple[list[Text], list[Graph]]:
    return ck.data.unpair(ck.data.load_webnlg("train"))


@functools.cache
def vocabulary() -> Any:
    return build_vocabulary(*corpus())


@functools.cache
def queries() -> list[Entry]:
    """Test entries in random order. The first, the single request, has three triples."""
    entries = ck.data.load_webnlg("test")
    random.Random(0).shuffle(entries)
    return [next(entry for entry in entries if len(entry.graph) == 3), *entries]


def build(preset: Any) -> Any:
    return dataclasses.replace(preset, dtype=options.DTYPE.value).for_vocabulary(vocabulary())


def steps(model: Any, sizes: list[int], timed: list[int]) -> clocks.Row:
    model.progress.assign(_PAST_THE_START)
    texts, graphs = (side[:_BATCHED_ROWS] for side in corpus())
    return clocks.steps(model, sizes, partial(model.batches, texts, graphs), timed)


def verbalize_request(stored: Stored, graphs: list[Graph]) -> clocks.Work:
    return stored.request("verbalize", triples=pad_rows(graphs, ("", "", ""), object))


def cases(folder: Path) -> clocks.Cases:
    fresh = functools.cache(lambda: build(ck.models.GraphTextPreset(reader="lstm")))
    main_steps = functools.cache(lambda: steps(fresh(), [32, 320], [40, 2]))
    graphs, texts = [e.graph for e in queries()], [e.texts[0] for e in queries()]

    @functools.cache
    def model() -> Any:
        if options.RUN.value:
            return ck.training.Run(options.RUN.value).load()
        main_steps()  # Untrained, it would write texts of the greatest length.
        return fresh()

    def decoder(method: str) -> clocks.Row:
        def decode(graph: Any) -> Any:
            fork = model().fork(graph)
            wordings = fork.decode(fork.prior.mean())
            return wordings.mode() if method == "greedy" else wordings.sample(seed=0)

        function = ck.backend.compiled(decode, model(), varying=True)

        def write(graphs: list[Graph]) -> np.ndarray:
            return np.asarray(function(encode_graphs(model().preprocessor, graphs)[0]))

        return clocks.on_rows("graphs", ROWS, write, graphs)

    def python(method: str, unit: str, rows: list[Any], sizes: Any = ROWS) -> clocks.Row:
        return clocks.on_rows(unit, sizes, getattr(model(), method), rows)

    stored = Stored(model, folder, {"model": "graph-text"})

    def served_verbalize(size: int) -> clocks.Work:
        return verbalize_request(stored, graphs[:size])

    def served_extract(size: int) -> clocks.Work:
        entities = pad_rows([text.entities for text in texts[:size]], "", object)
        return stored.request("extract", text=[t.text for t in texts[:size]], entities=entities)

    def command(name: str, unit: str, records: list[Any]) -> clocks.Row:
        def words(size: int) -> list[Any]:
            return [name, stored.run, write_lines(folder / "input.jsonl", records[:size])]

        return clocks.commands(unit, (1, ROWS[-1]), words)

    def train_words(size: int) -> list[Any]:
        texts, graphs = (side[:size] for side in corpus())
        texts_file = write_lines(folder / "texts.jsonl", [text._asdict() for text in texts])
        graphs_file = write_lines(folder / "graphs.jsonl", [{"triples": g} for g in graphs])
        files = ["--texts", texts_file, "--graphs", graphs_file]
        return ["train", "graph-text", *files, "--steps=1", "--out", folder / f"new{size}"]

    def tfgnn() -> Any:
        return build(ck.models.GraphTextPreset(graph_encoder="tfgnn", reader="lstm"))

    yield "step/dense", main_steps
    yield "verbalize/python", partial(python, "verbalize", "graphs", graphs)
    yield "extract/python", partial(python, "extract", "texts", texts)
    yield "extract/raw", partial(python, "extract", "texts", [text.text for text in texts])
    yield "rank", partial(python, "rank", "graphs", graphs, (1, 10, 100))
    yield "decode/greedy", partial(decoder, "greedy")
    yield "decode/sampled", partial(decoder, "sampled")
    yield from stored.cases()
    if clocks.ON_TENSORFLOW:
        yield "verbalize/saved_model", partial(clocks.calls, "graphs", ROWS, served_verbalize)
        yield "extract/saved_model", partial(clocks.calls, "texts", ROWS, served_extract)
        yield "step/tfgnn", lambda: steps(tfgnn(), [32], [20])
    yield (
        "verbalize/command",
        partial(command, "verbalize", "graphs", [{"triples": g} for g in graphs]),
    )
    yield "extract/command", partial(command, "extract", "texts", [t._asdict() for t in texts])
    yield "train/command", partial(clocks.commands, "of each, 1 step", (300, 3000), train_words)
    yield "step/umt", lambda: steps(ck.models.UMT.for_corpus(*corpus()), [32], [20])
