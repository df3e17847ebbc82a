"""What `train graph-text` reads, and the runs that it makes of that."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras

from cyclekeras.cli.flags import Flags, reading_of, reading_settings
from cyclekeras.errors import InputError
from cyclekeras.graph_text import growth
from cyclekeras.graph_text.baselines.rule_based import RuleBased
from cyclekeras.graph_text.baselines.umt import UMT
from cyclekeras.graph_text.corpus import Entry, Graph, Text
from cyclekeras.graph_text.datasets.webnlg import load_webnlg, unpair
from cyclekeras.graph_text.files.readers import read_graphs, read_pairs, read_texts
from cyclekeras.graph_text.files.shards import read_shards_or_file
from cyclekeras.graph_text.inputs import Collections, training_texts
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.preset import GraphTextPreset
from cyclekeras.graph_text.t5.model import T5GraphText
from cyclekeras.graph_text.t5.preset import T5Preset
from cyclekeras.training.runs.budget import Budget
from cyclekeras.training.runs.run import Run
from cyclekeras.training.runs.settings import fingerprint
from cyclekeras.training.storage import write_atomically

_WARM_UP_SHARE = 0.15
_RESERVE_SECONDS = {GraphTextPreset: 30, T5Preset: 180}
_WARM_UP_RESERVE_SECONDS = 2


class Corpus(NamedTuple):
    """What a run learns from. `source` is how the run's settings describe it."""

    texts: Sequence[Text]
    graphs: Sequence[Graph]
    pairs: Sequence[Entry]
    source: dict[str, Any]

    def epoch_steps(self, batch_size: int) -> int:
        return Collections(self.texts, self.graphs, self.pairs).epoch_steps(batch_size)

    def settings(self, seed: int) -> dict[str, Any]:
        contents = fingerprint(self.texts, self.graphs, *([self.pairs] if self.pairs else []))
        digests = {"contents": contents, "graph_digest": fingerprint(self.graphs)}
        return {"model": "graph-text", **self.source, "seed": seed, **digests}


def read_corpus(flags: Flags) -> Corpus:
    """WebNLG or the user's two files, with any pairs; or pairs alone."""
    files = [flag for flag in ("graphs", "pairs", "texts") if flags[flag].present]
    source: dict[str, Any] = {flag: str(Path(getattr(flags, flag)).resolve()) for flag in files}
    unpaired = {"data", "graphs", "texts"} & {flag for flag in flags if flags[flag].present}
    if unpaired == {"data"} and flags.data == "webnlg":
        source |= {"data": "webnlg", "halves": flags.halves}
    elif flags.halves or not (unpaired == {"graphs", "texts"} or (flags.pairs and not unpaired)):
        raise InputError(
            "graph-text takes --data webnlg [--halves], or --graphs and --texts; --pairs goes "
            "with either, or alone"
        )
    return corpus_of(
        source | reading_settings(flags) | ({"raw": True} if flags.raw else {}), flags.seed
    )


def corpus_of(source: Mapping[str, Any], seed: int = 0) -> Corpus:
    """What the settings of a run describe."""
    texts: Sequence[Text] = []
    graphs: Sequence[Graph] = []
    if "data" in source:
        texts, graphs = unpair(load_webnlg("train"), source["halves"], seed)
    elif "graphs" in source:
        graphs = read_shards_or_file(source["graphs"], read_graphs, reading_of(source))
        texts = read_shards_or_file(source["texts"], read_texts, reading_of(source))
    if source.get("raw"):
        # In a list or in a cache, as they came.
        texts = type(texts)(Text(text.text) for text in texts)  # type: ignore[call-arg]
    pairs = read_pairs(source["pairs"], reading_of(source)) if "pairs" in source else []
    return Corpus(training_texts(texts), graphs, pairs, dict(source))


def fit(run: Run, corpus: Corpus, preset: GraphTextPreset, budget: Budget, seed: int) -> GraphText:
    """Train or resume. T5 takes over from a short run of the LSTM, in the subfolder `warm-up`."""
    texts, graphs, pairs, _ = corpus
    settings = corpus.settings(seed) | dataclasses.asdict(preset)
    data = Collections(texts, graphs, pairs)
    build = functools.partial(preset.build, texts, graphs, seed, pairs)

    def take_over() -> GraphText:
        assert isinstance(preset, T5Preset)
        preset.check(everything := data.checked()[0])
        minutes = budget.minutes and budget.minutes * _WARM_UP_SHARE
        short = dataclasses.replace(budget, minutes=minutes)
        warm_up = _train(run.warm_up(), settings, data, short, build, _WARM_UP_RESERVE_SECONDS)
        return preset.take_over(warm_up, everything, seed)

    start = take_over if isinstance(preset, T5Preset) else build
    return _train(run, settings, data, budget, start, _RESERVE_SECONDS[type(preset)])


def fit_further(run: Run, corpus: Corpus, earlier: Run, budget: Budget, seed: int) -> GraphText:
    """Train or resume a run that starts from the model of another."""
    model = earlier.load(compile=True)
    if not isinstance(model, GraphText):
        raise InputError("holds no graph and text model to go on from", earlier.folder)
    if (model.supervision != "none", model.supervision == "only") != (
        bool(corpus.pairs),
        not len(corpus.texts),
    ):
        raise InputError("give --pairs, --graphs and --texts as that run had them", earlier.folder)
    keras.utils.set_random_seed(seed)
    # A resumed run needs the same rehearsed examples, which only the earlier model can write.
    data = growth.go_on(model, Collections(*corpus[:3]))
    model.progress.assign(0.0)
    model.compile_from_config(model.get_compile_config())
    size = earlier.settings.get("batch_size", GraphTextPreset.batch_size)
    settings = corpus.settings(seed) | {"init": str(earlier.folder.resolve()), "batch_size": size}
    reserve = _RESERVE_SECONDS[T5Preset if isinstance(model, T5GraphText) else GraphTextPreset]
    return _train(run, settings, data, budget, lambda: model, reserve)


def _train(
    run: Run,
    settings: Mapping[str, Any],
    data: Collections,
    budget: Budget,
    build: Callable[[], Any],
    reserve: float,
) -> GraphText:
    model, size = run.start(settings, budget, build), settings["batch_size"]
    assert isinstance(model, GraphText)
    batches = model.batches(data.texts, data.graphs, size, settings["seed"], data.pairs)
    run.fit(model, batches, budget, data.epoch_steps(size), reserve, varying=True)
    run.finish(model)
    return model


def fit_baseline(run: Run, corpus: Corpus, name: str, budget: Budget, seed: int) -> Any:
    """Train or resume UMT, or save RuleBased, which learns nothing."""
    texts, graphs, pairs, _ = corpus
    if pairs:
        raise InputError("the baselines take no --pairs")
    settings = corpus.settings(seed) | {"baseline": name}
    if name == "rule-based":
        rules = run.start(settings, budget, RuleBased)
        write_atomically(run.model_path, rules.save)
        return rules
    model: Any = run.start(settings, budget, lambda: UMT.for_corpus(texts, graphs, seed))
    size = GraphTextPreset.batch_size
    # A step is one batch of one of the two languages.
    steps, reserve = 2 * corpus.epoch_steps(size), _RESERVE_SECONDS[GraphTextPreset]
    run.fit(model, model.batches(texts, graphs, size, seed), budget, steps, reserve, varying=True)
    run.finish(model)
    return model
