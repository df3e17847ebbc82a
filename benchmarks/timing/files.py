"""What needs no model: reading, linking, scores and `check`."""

import functools
import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cyclekeras as ck
from cyclekeras.graph_text.preprocessing.build_vocabulary import build_vocabulary
from cyclekeras.graph_text.preprocessing.encoded_corpus import EncodedCorpus
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from timing import clocks

TEXTS = (300, 3000)
ROWS = (5000, 50_000)
CELLS = (400_000, 4_000_000)


def write_lines(path: Path, records: list[Any]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def conditionals(cells: int, kind: str = "dense") -> tuple[np.ndarray, np.ndarray]:
    joint, other = np.random.default_rng(0).random((2, math.isqrt(cells), math.isqrt(cells)))
    joint = np.triu(np.tril(joint, 1)) if kind == "banded" else joint
    other = other if kind == "incompatible" else joint
    p, q = joint / joint.sum(axis=0), other / other.sum(axis=1, keepdims=True)
    return (p.round(5), q.round(5)) if kind == "rounded" else (p, q)


def cases(folder: Path) -> clocks.Cases:
    corpus = functools.cache(lambda: ck.data.unpair(ck.data.load_webnlg("train")))
    numbers = np.random.default_rng(0).normal(size=(2, ROWS[-1], 10)).round(5)

    def read_texts(size: int) -> clocks.Work:
        texts = [text._asdict() for text in corpus()[0][:size]]
        return partial(ck.data.read_texts, write_lines(folder / "texts.jsonl", texts))

    def read_graphs(size: int) -> clocks.Work:
        graphs = [{"triples": graph} for graph in corpus()[1][:size]]
        return partial(ck.data.read_graphs, write_lines(folder / "graphs.jsonl", graphs))

    def read_rdf(size: int) -> clocks.Work:
        lines = (f"<urn:s{i // 3}> <urn:r{i % 50}> <urn:o{i}> .\n" for i in range(size))
        (folder / "graphs.nt").write_text("".join(lines))
        return partial(ck.data.read_graphs, folder / "graphs.nt")

    def write_table(size: int) -> clocks.Work:
        table = numbers[0, :size], list("abcdefghij")
        return partial(ck.data.write_array, folder / "t.csv", *table, overwrite=True)

    def read_table(size: int) -> clocks.Work:
        write_table(size)()
        return partial(ck.data.read_array, folder / "t.csv")

    def vocabulary(size: int) -> clocks.Work:
        return partial(build_vocabulary, corpus()[0][:size], corpus()[1][:size])

    def link(size: int) -> clocks.Work:
        preprocessor = Preprocessor(vocabulary(size)())
        return partial(EncodedCorpus.of_texts, preprocessor, corpus()[0][:size])

    def overlap(score: Callable[..., float], size: int) -> clocks.Work:
        texts = [text.text for text in corpus()[0][: size + 1]]
        return partial(score, texts[1:], [[text] for text in texts[:-1]])

    def two_samples(score: Callable[..., float], size: int) -> clocks.Work:
        return partial(score, *numbers[:, :size])

    def check(kind: str, cells: int) -> clocks.Work:
        return partial(ck.theory.check_tables, *conditionals(cells, kind))

    def check_words(cells: int) -> list[Any]:
        for name, table in zip("pq", conditionals(cells), strict=True):
            np.save(folder / name, table)
        return ["check", "--x_given_z", folder / "p.npy", "--z_given_x", folder / "q.npy"]

    def each(unit: str, sizes: tuple[int, int], *prepare: Any) -> Callable[[], clocks.Row]:
        return partial(clocks.calls, unit, sizes, partial(*prepare))

    yield "help/command", partial(clocks.commands, "", [1], lambda _: ["--help"])
    yield "read_texts", each("texts", TEXTS, read_texts)
    yield "read_graphs", each("graphs", TEXTS, read_graphs)
    yield "read_rdf", each("triples", (1000, 10_000), read_rdf)
    yield "read_table", each("rows of 10", ROWS, read_table)
    yield "write_table", each("rows of 10", ROWS, write_table)
    yield "vocabulary", each("texts and graphs", TEXTS, vocabulary)
    yield "link", each("texts", TEXTS, link)
    for name in "bleu", "chrf_plus_plus", "meteor", "rouge_l", "cider":
        yield name, each("texts", (200, 2000), overlap, getattr(ck.metrics, name))
    for score in ck.metrics.nearest_neighbour_accuracy, ck.metrics.frechet_distance:
        yield score.__name__, each("rows of 10", (500, 5000), two_samples, score)
    for kind in "dense", "incompatible", "rounded", "banded":
        yield f"check/{kind}", each("cells", CELLS, check, kind)
    yield "check/command", partial(clocks.commands, "cells", (100_000, 1_000_000), check_words)
