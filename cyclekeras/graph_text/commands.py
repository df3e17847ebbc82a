"""The commands of the graph and text model."""

import itertools
import math
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cyclekeras.cli.flags import (
    Flags,
    budget_from,
    reading_from,
    reading_of,
    refuse_flags,
    run_from,
    with_settings,
)
from cyclekeras.errors import InputError, tell
from cyclekeras.graph_text.baselines.rule_based import RuleBased
from cyclekeras.graph_text.corpus import Entry, Graph, Text, as_graph, entities_of, paired_texts
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import load_webnlg, unpair
from cyclekeras.graph_text.extraction.command import extract as extract
from cyclekeras.graph_text.extraction.command import keep_rdf_terms, with_ids
from cyclekeras.graph_text.files.readers import read_graph_rows, read_graphs, read_pairs
from cyclekeras.graph_text.files.shards import read_shards_or_file
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.preset import GraphTextPreset
from cyclekeras.graph_text.runs import (
    Corpus,
    corpus_of,
    fit,
    fit_baseline,
    fit_further,
    read_corpus,
)
from cyclekeras.graph_text.scores.evaluation import (
    entity_coverage,
    graph_text_scores,
    paired_scores,
    read_back,
    unpaired_scores,
    variations,
)
from cyclekeras.graph_text.scores.name_agreement import name_agreement
from cyclekeras.graph_text.t5.model import T5GraphText
from cyclekeras.graph_text.t5.preset import T5Preset
from cyclekeras.training.runs.budget import Budget
from cyclekeras.training.runs.run import Run
from cyclekeras.training.runs.settings import Settings, fingerprint

_PARTS = ("graph_encoder", "reader")
_SCORED_GRAPHS = 500
_VARIED_BY_T5 = 100
_LEAST_AGREEMENT = 10
_EXAMPLES = 6
_GRAPHS_OF_A_COMMON_NAME = 5
_DEFAULT_EPOCHS = {"lstm": 20, "t5": 4}
_DEFAULT_STEPS = (600, 20_000)
_DEMO_STEPS = 800


def train(name: str, flags: Flags) -> dict[str, Any]:
    """Train on WebNLG or on the user's files, and score the result."""
    if flags.baseline and any(flags[f].present for f in ("generator", "set", *_PARTS)):
        raise InputError("--baseline takes no --generator, --graph_encoder, --reader or --set")
    if flags.init and any(flags[f].present for f in ("baseline", "generator", "set", *_PARTS)):
        raise InputError("--init keeps the networks and the settings of its run")
    if flags.init and Path(flags.init).resolve() == Path(flags.out).resolve():
        raise InputError("--init leaves its run as it is; give another --out")
    kind = T5Preset if flags.generator == "t5" else GraphTextPreset
    preset = with_settings(
        kind(**{name: getattr(flags, name) for name in _PARTS if flags[name].present}), flags
    )
    corpus = read_corpus(flags)
    steps = _DEFAULT_EPOCHS[flags.generator] * corpus.epoch_steps(preset.batch_size)
    budget = budget_from(flags, steps=min(max(steps, _DEFAULT_STEPS[0]), _DEFAULT_STEPS[1]))
    run = run_from(flags)
    if flags.baseline:
        model = fit_baseline(run, corpus, flags.baseline, budget, flags.seed)
    elif flags.init:
        model = fit_further(run, corpus, Run(flags.init), budget, flags.seed)
    else:
        model = fit(run, corpus, preset, budget, flags.seed)
    keep_rdf_terms(run)
    graphs = corpus.graphs or [entry.graph for entry in corpus.pairs]
    if flags.data:
        scores = _score(model, load_webnlg("dev"), "WebNLG 2017 dev", flags, draws=0)
    else:
        scores = _score_writing(model, graphs)
    scores |= _score_reading(model, corpus.texts or paired_texts(corpus.pairs), graphs)
    shown = {} if flags.baseline else {"examples": _examples(model, _anonymous(graphs))}
    run.record_metrics(scores | shown)
    return scores


def verbalize(run: Run, path: str, flags: Flags) -> list[dict[str, Any]]:
    """One line for each graph."""
    if flags.faithful and not flags.check:
        raise InputError("--faithful reads the texts back, so it takes no --nocheck")
    ids, graphs = zip(*read_graph_rows(path, reading_from(flags, run.settings)), strict=True)
    model = run.load()
    if not flags.faithful:
        options = {"check": flags.check} if isinstance(model, GraphText) else {}
        written = model.verbalize(graphs, flags.variations, flags.seed, **options)
        return with_ids(ids, [{"texts": texts} for texts in written])
    if not isinstance(model, GraphText):
        raise InputError("holds a baseline, which cannot rank its texts", run.folder)
    fields = {"texts": "text"} | {name: name for name in ("faithfulness", "dropped", "invented")}
    lines = [
        {key: [getattr(trip, field) for trip in trips] for key, field in fields.items()}
        for trips in model.rank(graphs, flags.variations, flags.seed)
    ]
    return with_ids(ids, lines)


def evaluate(run: Run, flags: Flags) -> dict[str, Any]:
    """Score on `--pairs`, on a split of WebNLG, or by round trips of `--data` or its graphs."""
    refuse_flags(flags, "x y set" + " data split" * bool(flags.pairs), "graph-text")
    settings, model, options = run.settings, run.load(), reading_from(flags, run.settings)
    if flags.pairs:
        return _score(model, read_pairs(flags.pairs, options), flags.pairs, flags) | {
            "scored_on": flags.pairs
        }
    if (flags.data or settings.get("data")) == "webnlg" or (
        flags["split"].present and not flags.data
    ):
        return _score(model, load_webnlg(flags.split), f"WebNLG 2017 {flags.split}", flags)
    refuse_flags(flags, "raw split", "graph-text")
    if not flags.data and "graphs" not in settings:
        raise InputError("was not trained on a graph file; give --pairs or --data", run.folder)
    graphs = (
        read_shards_or_file(flags.data, read_graphs, options)
        if flags.data
        else _training_graphs(settings)
    )
    count = variations(model, _spread(graphs, _varied(model)), seed=flags.seed)
    scores = _score_round_trip(model, graphs, flags.data or "training graphs")
    return scores | {"variations_in_10_draws": round(count, 2)}


def demo(run: Run) -> dict[str, Any]:
    """Train on a generated corpus, and show both directions on entries that training never saw."""
    entries = toy_corpus(2000)
    texts, graphs = unpair(entries, halves=True)
    preset = GraphTextPreset(width=48, latent=4, learning_rate=6e-3, reader="lstm")
    model = fit(
        run,
        Corpus(texts, graphs, [], {"data": "generated", "demo": True}),
        preset,
        Budget(steps=_DEMO_STEPS),
        0,
    )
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


def _score(
    model: Any, entries: Sequence[Entry], name: str, flags: Flags, draws: int = 10
) -> dict[str, Any]:
    scores = graph_text_scores(model, entries, flags.raw, draws, _varied(model), flags.seed)
    protocol = "raw texts" if flags.raw else "entities given"
    return {"scored_on": f"{name}, {protocol}", **_rounded(scores)}


def _varied(model: Any) -> int:
    return _VARIED_BY_T5 if isinstance(model, T5GraphText) else _SCORED_GRAPHS


def _examples(model: GraphText, graphs: Sequence[Graph]) -> list[dict[str, Any]]:
    """For the run's report: graphs, their texts, and what comes back from the first."""
    written = model.verbalize(graphs, variations=3)
    found = read_back(model, [texts[0] for texts in written], graphs)
    rows = zip(graphs, written, found, strict=True)
    return [dict(zip(("graph", "verbalized", "round_trip"), row, strict=True)) for row in rows]


def _anonymous(graphs: Sequence[Graph]) -> list[Graph]:
    """A few of the graphs, without their rare names: a report is made to be passed on."""
    shown = _spread(graphs, _EXAMPLES)
    names = dict.fromkeys(name for graph in shown for name in entities_of(graph))
    counts = Counter(name for graph in graphs for name in entities_of(graph) if name in names)
    rare = (name for name in names if counts[name] < _GRAPHS_OF_A_COMMON_NAME)
    alias = {name: f"Name {number}" for number, name in enumerate(rare, 1)}
    return [as_graph([(alias.get(s, s), r, alias.get(o, o)) for s, r, o in g]) for g in shown]


def _training_graphs(settings: Settings) -> Sequence[Graph]:
    graphs = read_shards_or_file(settings["graphs"], read_graphs, reading_of(settings))
    if "graph_digest" in settings:
        same = fingerprint(graphs) == settings["graph_digest"]
    else:  # Formats 0 and 1 have one digest of all the files.
        same = corpus_of(settings).settings(0)["contents"] == settings["contents"]
    if not same:
        cause = "has changed since this run was trained on it; --data scores it anyway"
        raise InputError(cause, settings["graphs"])
    return graphs


def _score_writing(model: Any, graphs: Sequence[Graph]) -> dict[str, Any]:
    if not isinstance(model, GraphText):
        return _score_round_trip(model, graphs)
    some = _spread(graphs)
    coverage = entity_coverage(model.predict(some), some)
    return {"scored_on": "training graphs and texts", "entity_coverage": round(coverage, 2)}


def _score_reading(model: Any, texts: Sequence[Text], graphs: Sequence[Graph]) -> dict[str, float]:
    if not isinstance(model, GraphText):
        return {}
    score = name_agreement(model, _spread(texts), graphs)
    if score is None:
        tell("the texts and graphs share too few names to score reading; evaluate with --pairs")
        return {}
    if score < _LEAST_AGREEMENT:
        tell(f"the model has hardly learnt to read: name_agreement is {score:.1f} of 100")
    return {"name_agreement": round(score, 2)}


def _score_round_trip(
    model: Any, graphs: Sequence[Graph], name: str = "training graphs"
) -> dict[str, Any]:
    if isinstance(model, RuleBased):
        return {"scored_on": "nothing: RuleBased has no round trip"}
    return {"scored_on": name, **_rounded(unpaired_scores(model, _spread(graphs)))}


def _spread[Row](rows: Sequence[Row], count: int = _SCORED_GRAPHS) -> Sequence[Row]:
    stride = math.ceil(sum(map(bool, rows)) / count) or 1
    return list(itertools.islice(filter(None, rows), 0, None, stride))


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 2) for name, value in scores.items()}


def _show(triples: Sequence[Sequence[str]]) -> str:
    return "  ".join(f"({', '.join(triple)})" for triple in triples)
