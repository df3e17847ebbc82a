import itertools
import json

import pytest

from cyclekeras.graph_text.corpus import Text
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.graph_text.files import shards as corpus_shards
from cyclekeras.graph_text.files.shards import CorpusCache
from cyclekeras.graph_text.preprocessing import build_vocabulary as counting
from cyclekeras.io import streams
from cyclekeras.models import GraphTextPreset
from cyclekeras.training import Run

TEXTS, GRAPHS = unpair(toy_corpus(600))
TINY = {"width": 8, "heads": 1, "latent": 0, "batch_size": 8, "reader": "lstm"}


def test_the_vocabulary_is_the_same_when_counted_in_parts(monkeypatch):
    texts = [Text("Nobody is named here.")] * 100 + TEXTS
    whole = counting.build_vocabulary(texts, GRAPHS)
    monkeypatch.setattr(counting, "parts", lambda items: corpus_shards.parts(items, 100))
    assert counting.build_vocabulary(CorpusCache(texts), CorpusCache(GRAPHS)) == whole


def test_windows_bring_xla_few_shapes(monkeypatch):
    monkeypatch.setattr(streams, "WINDOW_BLOCKS", 8)
    model = GraphTextPreset(**TINY).build(TEXTS, GRAPHS)
    model.compile(jit_compile=True)
    batches = itertools.islice(model.batches(CorpusCache(TEXTS), GRAPHS, 8), 600)
    shapes = {tuple(x.shape for side in batch for x in side.values()) for batch in batches}
    assert len(shapes) <= 12


@pytest.mark.slow
def test_the_command_trains_on_shards(cli, tmp_path):
    sides = {"texts": [t._asdict() for t in TEXTS], "graphs": [{"triples": g} for g in GRAPHS]}
    for (side, records), shard in itertools.product(sides.items(), range(3)):
        lines = map(json.dumps, records[shard:60:3])
        (tmp_path / f"{side}{shard}.jsonl").write_text("\n".join(lines))
    words = [f"--{side}={tmp_path}/{side}*.jsonl" for side in sides]
    words += [f"--set={name}={value}" for name, value in TINY.items()]
    cli("train", "graph-text", *words, "--raw", "--steps=20", "--out", tmp_path / "run")
    run = Run(tmp_path / "run")
    assert run.history[-1]["step"] == 20
    assert set(run.load().vocabulary.relations) == {r for g in GRAPHS[:60] for _, r, _ in g}
