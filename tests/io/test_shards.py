import itertools
import json
from collections import Counter

import numpy as np
import pytest

from cyclekeras.datasets.splits import load_sharded_split, shuffled_batches
from cyclekeras.errors import InputError
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.graph_text.files import shards as corpus_shards
from cyclekeras.graph_text.files.readers import read_texts
from cyclekeras.graph_text.files.shards import CorpusCache, read_corpus_shards
from cyclekeras.io import streams
from cyclekeras.io.array_shards import read_array_shards, read_target_shards
from cyclekeras.io.streams import Stream

pytestmark = pytest.mark.core


@pytest.fixture
def numbered(tmp_path, monkeypatch):
    """Rows 0 to 2999 in order, in shards of unequal size, in a folder with an awkward name."""
    monkeypatch.setattr(streams, "WINDOW_BLOCKS", 4)
    (folder := tmp_path / "run [1]").mkdir()
    for index, rows in enumerate(np.split(np.arange(3000), [10, 700, 2200])):
        np.save(folder / f"{index}.npy", rows)
    return f"{folder}/*.npy"


def batches_of(rows, seed):
    return (rows.values[picks, 0] for picks in shuffled_batches(len(rows), 10, seed))


def test_a_pass_has_every_training_row_and_no_held_out_one(numbered):
    sample, held_out = load_sharded_split(numbered)
    stream = Stream([sample.cache], 10, batches_of)
    assert (len(held_out), stream.epoch_steps) == (300, 270)
    # Each of the four windows fills up its last batch.
    seen = set(np.concatenate(list(itertools.islice(stream, 270 + 4))))
    assert seen == set(range(3000)) - set(held_out.values[:, 0])
    assert set(sample.values[:, 0]) <= seen
    assert np.histogram(held_out.values, 3, (0, 3000))[0].min() > 70


@pytest.mark.parametrize("done", [1, 77, 650])
def test_a_stream_goes_on_without_reading_what_came_before(numbered, done):
    cache, windows = read_array_shards(numbered), []
    expected = list(itertools.islice(Stream([cache], 10, batches_of, 3), done, done + 100))

    def counted(rows, seed):
        windows.append(len(rows))
        return batches_of(rows, seed)

    found = list(itertools.islice(Stream([cache], 10, counted, 3).after(done), 100))
    np.testing.assert_array_equal(found, expected)
    assert len(windows) <= 3
    assert max(windows) <= 4 * 256


def test_the_sample_shows_what_is_rare(tmp_path, monkeypatch):
    monkeypatch.setattr("cyclekeras.io.array_shards._SAMPLE_BLOCKS", 1)
    x, y = np.zeros((2, 20_000, 3)), np.zeros((2, 20_000), int)
    x[1, [100, 200, 300], [0, 1, 2]], y[1, 400:406] = (1, -1, 0.5), 7
    for shard in 0, 1:
        np.savez(tmp_path / f"{shard}.npz", x=x[shard], y=y[shard])
    sample, _ = load_sharded_split(f"{tmp_path}/*.npz")
    assert len(sample) < 300
    assert sample.values.sum(axis=0).tolist() == [1, -1, 0.5]
    assert Counter(sample.labels)["7"] >= 5


def test_columns_are_matched_by_name_and_a_bad_shard_is_named(tmp_path):
    (tmp_path / "1.csv").write_text("a,b,kind\n1,2,oak\n")
    (tmp_path / "2.csv").write_text("kind;b;a\nelm;4,5;3\n")
    cache = read_array_shards(pattern := f"{tmp_path}/*.csv", "kind")
    rows = cache.rows([0, 1])
    assert (rows.values.tolist(), rows.labels.tolist()) == ([[1, 2], [3, 4.5]], ["oak", "elm"])
    (tmp_path / "2.csv").write_text("kind;b;a\nash;4,5;3\n")
    assert read_array_shards(pattern, "kind").digest != cache.digest
    (tmp_path / "3.csv").write_text("a,c,kind\n1,2,oak\n")
    with pytest.raises(InputError, match=r"3\.csv: has the columns a, c"):
        read_array_shards(pattern, "kind")
    with pytest.raises(InputError, match="matches no file"):
        read_array_shards(f"{tmp_path}/*.tsv")


def test_shards_of_y_must_agree_on_being_labels(tmp_path):
    np.save(tmp_path / "1.npy", [1, 2, 1])
    np.save(tmp_path / "2.npy", [0.5, 2])
    with pytest.raises(InputError, match="y_kind"):
        read_target_shards(f"{tmp_path}/*.npy")
    values = read_target_shards(f"{tmp_path}/*.npy", "values").rows([0, 1]).values
    assert values.ravel().tolist() == [1, 2, 1, 0.5, 2]


def test_a_spool_of_texts_or_graphs_reads_like_a_list(tmp_path):
    texts, graphs = unpair(toy_corpus(100))
    for index, part in enumerate(corpus_shards.parts(texts, 45)):
        lines = [json.dumps(text._asdict()) for text in part]
        (tmp_path / f"{index:02}.jsonl").write_text("\n".join(lines))
    caches = read_corpus_shards(f"{tmp_path}/*.jsonl", read_texts), CorpusCache(graphs)
    for cache, items in zip(caches, (texts, graphs), strict=True):
        assert (list(cache), cache[-1], cache[3::31]) == (items, items[-1], items[3::31])
