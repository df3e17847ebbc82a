"""The commands of the graph and text model."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cyclekeras.cli.flags import Flags, budget_from, with_settings
from cyclekeras.data.corpus import Graph, Text
from cyclekeras.data.corpus_files import read_graphs, read_pairs, read_texts
from cyclekeras.data.piles import epoch_steps
from cyclekeras.data.toy_corpus import toy_corpus
from cyclekeras.data.webnlg import UNSEEN_CATEGORIES, load_webnlg, unpair
from cyclekeras.errors import InputError
from cyclekeras.metrics.graph_text import paired_scores, unpaired_scores, variations
from cyclekeras.models.graph_text import GraphText
from cyclekeras.models.graph_text_preset import GraphTextPreset
from cyclekeras.training.run import Budget, Run, fingerprint

_SCORED_GRAPHS = 500
_DEFAULT_EPOCHS = 20
_DEFAULT_STEPS = (600, 20_000)
_RESERVE_SECONDS = 25
_DEMO_STEPS = 800


def train(name: str, flags: Flags) -> dict[str, Any]:
    """Train on WebNLG or on the user's two files, and score the result."""
    preset = with_settings(GraphTextPreset(), flags)
    given = {flag for flag in ("data", "graphs", "texts") if flags[flag].present}
    if given == {"data"} and flags.data == "webnlg":
        texts, graphs = unpair(load_webnlg("train"), flags.halves, flags.seed)
        source = {"data": "webnlg", "halves": flags.halves}
    elif given == {"graphs", "texts"} and not flags.halves:
        graphs, texts = read_graphs(flags.graphs), read_texts(flags.texts)
        source = {flag: str(Path(getattr(flags, flag)).resolve()) for flag in sorted(given)}
    else:
        raise InputError("graph-text takes --data webnlg [--halves], or --graphs and --texts")
    steps = _DEFAULT_EPOCHS * max(len(texts), len(graphs)) // preset.batch_size
    budget = budget_from(flags, steps=min(max(steps, _DEFAULT_STEPS[0]), _DEFAULT_STEPS[1]))
    run = Run(flags.out)
    model = _fit(run, texts, graphs, preset, budget, flags.seed, source)
    if flags.data:
        return run.record_metrics(_score_webnlg(model, "dev"))
    return run.record_metrics(_score_round_trip(model, graphs))


def verbalize(run: Run, path: str, flags: Flags) -> list[dict[str, Any]]:
    """One line for each graph."""
    graphs = read_graphs(path)
    return [
        {"texts": texts} for texts in run.load().verbalize(graphs, flags.variations, flags.seed)
    ]


def extract(run: Run, path: str, flags: Flags) -> list[dict[str, Any]]:
    """One line for each text."""
    texts = read_texts(path)
    return [{"triples": triples} for triples in run.load().extract(texts)]


def evaluate(run: Run, flags: Flags) -> dict[str, Any]:
    """Score on `--pairs`, on a split of WebNLG, or else by round trips of the training graphs."""
    if flags.pairs:
        entries = read_pairs(flags.pairs)
        graphs, model = [entry.graph for entry in entries], run.load()
        scores = {"scored_on": flags.pairs, **_rounded(paired_scores(model, entries))}
    elif run.settings.get("data") == "webnlg" or flags["split"].present:
        graphs, model = [entry.graph for entry in load_webnlg(flags.split)], run.load()
        scores = _score_webnlg(model, flags.split)
    elif "graphs" in run.settings:
        graphs, model = read_graphs(run.settings["graphs"]), run.load()
        scores = _score_round_trip(model, graphs)
    else:
        raise InputError("was not trained on files; give --pairs to score it on", run.folder)
    count = variations(model, _spread(graphs), seed=flags.seed)
    return scores | {"variations_in_10_draws": round(count, 2)}


def demo(out: Path) -> dict[str, Any]:
    """Train on a generated corpus, and show both directions on entries that training never saw."""
    entries = toy_corpus(2000)
    texts, graphs = unpair(entries, halves=True)
    preset = GraphTextPreset(width=48, latent=4, learning_rate=6e-3)
    run = Run(out / "graph-text")
    run.model_path.unlink(missing_ok=True)  # A second demo replaces the first.
    model = _fit(run, texts, graphs, preset, Budget(steps=_DEMO_STEPS), 0, {"data": "generated"})
    known = {entry.graph for entry in entries}
    held_out = [entry for entry in toy_corpus(300, seed=1) if entry.graph not in known]
    shown = [next(e for e in held_out if len(e.graph) == size) for size in (1, 2, 3)]
    written = model.verbalize([entry.graph for entry in shown], variations=3)
    found = model.extract([entry.texts[0] for entry in shown])
    examples = []
    for entry, wordings, triples in zip(shown, written, found, strict=True):
        text = entry.texts[0].text
        examples.append(
            {"graph": entry.graph, "verbalized": wordings, "text": text, "extracted": triples}
        )
        lines = [f"Graph: {_show(entry.graph)}", *(f"    -> {wording}" for wording in wordings)]
        print("", *lines, f"Text:  {text}", f"    -> {_show(triples)}", sep="\n", file=sys.stderr)
    scores = {"scored_on": "held-out generated entries", **_rounded(paired_scores(model, held_out))}
    return run.record_metrics(scores | {"examples": examples})


def _fit(
    run: Run,
    texts: Sequence[Text],
    graphs: Sequence[Graph],
    preset: GraphTextPreset,
    budget: Budget,
    seed: int,
    source: dict[str, Any],
) -> GraphText:
    settings = {"model": "graph-text", **source, "seed": seed, **dataclasses.asdict(preset)}
    settings["contents"] = fingerprint(texts, graphs)
    model = run.start(settings, budget, lambda: preset.build(texts, graphs, seed))
    assert isinstance(model, GraphText)
    run.fit(
        model,
        model.batches(texts, graphs, preset.batch_size, seed),
        budget,
        steps_per_epoch=epoch_steps(texts, graphs, preset.batch_size),
        reserve_seconds=_RESERVE_SECONDS,
        varying=True,
    )
    run.finish(model)
    return model


def _score_webnlg(model: GraphText, split: str) -> dict[str, Any]:
    entries = load_webnlg(split)
    scores = paired_scores(model, entries)
    if unseen := [entry for entry in entries if entry.category in UNSEEN_CATEGORIES]:
        seen = [entry for entry in entries if entry.category not in UNSEEN_CATEGORIES]
        for name, group in ("seen", seen), ("unseen", unseen):
            scores |= {f"{key}_{name}": value for key, value in paired_scores(model, group).items()}
    return {"scored_on": f"WebNLG 2017 {split}, entities given", **_rounded(scores)}


def _score_round_trip(model: GraphText, graphs: Sequence[Graph]) -> dict[str, Any]:
    return {"scored_on": "training graphs", **_rounded(unpaired_scores(model, _spread(graphs)))}


def _spread(graphs: Sequence[Graph]) -> Sequence[Graph]:
    stated = [graph for graph in graphs if graph]
    return stated[:: math.ceil(len(stated) / _SCORED_GRAPHS) or 1]


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 2) for name, value in scores.items()}


def _show(triples: Sequence[Sequence[str]]) -> str:
    return "  ".join(f"({', '.join(triple)})" for triple in triples)
