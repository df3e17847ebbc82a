import contextlib
import functools
import json
import subprocess
import sys
import types
import zipfile
from pathlib import Path

import pytest

from cyclekeras.cli.main import main
from cyclekeras.data import read_graphs
from cyclekeras.graph_text import commands as graph_text
from cyclekeras.graph_text.corpus import entities_of
from cyclekeras.graph_text.datasets.toy_corpus import toy_corpus
from cyclekeras.graph_text.datasets.webnlg import unpair
from cyclekeras.training import Run


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def files(tmp_path):
    texts, graphs = unpair(toy_corpus(60))
    return (
        write_lines(tmp_path / "graphs.jsonl", [{"triples": graph} for graph in graphs]),
        write_lines(tmp_path / "texts.jsonl", [text._asdict() for text in texts]),
    )


def test_from_files_to_answers(cli, refusal, files, tmp_path):
    graphs, texts = files
    run = tmp_path / "run"
    train = ["train", "graph-text", "--graphs", graphs, "--texts", texts, "--out", run]
    train += ["--steps", 20, "--set", "width=16", "--set", "least_probability=0", "--reader=lstm"]
    [scores] = cli(*train)
    assert scores["entity_coverage"] == 100
    kept = {"model.keras", "settings.json", "metrics.json", "history.jsonl", "losses.png"}
    assert {path.name for path in run.glob("[!.]*")} == kept | {"report.html", "tensorboard"}
    assert "holds a finished run" in refusal(*train)

    assert [len(line["texts"]) for line in cli("verbalize", run, graphs, "--variations", 2)] == [
        2
    ] * 60
    assert cli("verbalize", run, graphs, "--nocheck") != cli("verbalize", run, graphs)
    lines = tmp_path / "lines.txt"
    lines.write_text("Nameless\n\nIt trades tea for salt.\n")
    assert [bool(line["triples"]) for line in cli("extract", run, lines)] == [False, False, True]
    row = {"Id": 7, "text": " MS Ada carries tea.", "entities": ["MS_Ada", "tea", "1999"]}
    extract = ["extract", run, write_lines(tmp_path / "rows.jsonl", [row]), "--relations", lines]
    lines.write_text("ferries\n")
    [line] = cli(*extract)
    assert (line["id"], line["triples"][0][1], len(line["confidence"])) == (7, "ferries", 1)
    assert sorted(line["evidence"][0]) == [[1, 7], [16, 19]]
    assert cli(*extract, "--threshold", 1)[0]["triples"] == []

    pairs = [{"triples": e.graph, "text": t.text} for e in toy_corpus(5, 1) for t in e.texts]
    [scores] = cli("evaluate", run, "--pairs", write_lines(tmp_path / "pairs.jsonl", pairs))
    assert {"bleu", "triple_f1", "variations_in_10_draws"} <= scores.keys()

    page = (run / "report.html").read_text()
    names = [name for graph in read_graphs(graphs) for name in entities_of(graph)]
    rare = [name for name in names if names.count(name) == 1 and "_" in name]
    assert "Name 1" in page and not any(n in page or n.replace("_", " ") in page for n in rare)

    assert "give another --out" in refusal(*train[:8], "--init", run)
    assert "keeps the networks" in refusal(*train, "--init", tmp_path)

    write_lines(graphs, [{"triples": [["a", "cargo", "tea"]]}])
    assert "has changed since this run" in refusal("evaluate", run)
    assert cli("evaluate", run, "--data", graphs)[0]["scored_on"] == str(graphs)

    assert "cannot sample" in refusal("sample", run, "--count", 1, "--out", tmp_path / "a.npy")


@pytest.mark.slow
def test_a_run_goes_on_from_one_of_the_first_release(cli, files, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "saved/unfinished/graph-text.zip") as archive:
        archive.extractall(tmp_path)
    with contextlib.chdir(tmp_path):
        cli(*Path("command.txt").read_text().split())
    graphs = write_lines(files[0], [{"triples": [["Acme", "acquired", "Bolt"]]}])
    train = ["train", "graph-text", "--graphs", graphs, "--texts", files[1], "--steps=3"]
    cli(*train, "--init", tmp_path / "run", "--out", tmp_path / "further")
    old, new = (Run(tmp_path / name).load().vocabulary for name in ("run", "further"))
    assert new.relations == [*old.relations, "acquired"]
    assert {*old.words} < {*new.words} and {*old.entities, "Acme"} <= {*new.entities}


@pytest.mark.slow
def test_t5_takes_over_from_a_warm_up_on_raw_texts_and_a_few_pairs(cli, files, tiny_t5, tmp_path):
    graphs, texts = files
    pairs = [{"triples": e.graph, "text": e.texts[0].text} for e in toy_corpus(4, 1)]
    pairs, run = write_lines(tmp_path / "pairs.jsonl", pairs), tmp_path / "run"
    train = ["train", "graph-text", "--graphs", graphs, "--texts", texts, "--pairs", pairs, "--raw"]
    train += ["--generator=t5", f"--set=t5={tiny_t5}", "--set=width=16", "--set=latent=0"]
    cli(*train, "--set=batch_size=4", "--steps=2", "--out", run)
    assert [Run(folder).history[-1]["step"] for folder in (run / "warm-up", run)] == [2, 2]
    assert Run(run).settings["raw"]
    lines = cli("verbalize", run, pairs, "--faithful")
    assert [len(line["faithfulness"]) for line in lines] == [1] * 4


def test_the_rule_based_baseline_states_the_triples(cli, refusal, files, tmp_path):
    graphs, texts = files
    run = tmp_path / "run"
    train = ["train", "graph-text", "--graphs", graphs, "--texts", texts, "--out", run]
    [scores] = cli(*train, "--baseline=rule-based")
    ada = write_lines(tmp_path / "ada.jsonl", [{"triples": [["MS_Ada", "homePort", "Oslo"]]}])
    assert cli("verbalize", run, ada) == [{"texts": ["MS Ada home port Oslo"]}]
    (run / "metrics.json").unlink()  # As after a kill during scoring.
    assert cli(*train, "--baseline=rule-based") == [scores]
    assert "only verbalises" in refusal("extract", run, texts)


def test_a_run_keeps_the_iris_of_its_graphs(cli, files, tmp_path, monkeypatch, capfd):
    graphs, run = tmp_path / "graphs.nt", tmp_path / "run"
    graphs.write_text("<x:/ships/Ada> <x:/terms/cargo> <x:/goods/tea> .")
    cli(
        "train",
        "graph-text",
        "--graphs",
        graphs,
        "--texts",
        files[1],
        "--out",
        run,
        "--baseline=rule-based",
    )
    graphs.unlink()
    reader = types.SimpleNamespace(extract=lambda texts: [[("Ada", "cargo", "salt")]])
    monkeypatch.setattr(Run, "load", lambda run: reader)
    main(["extract", str(run), str(files[1]), "--format=ntriples", "--base=y:"])
    assert capfd.readouterr().out == "<x:/ships/Ada> <x:/terms/cargo> <y:salt> .\n"


def test_bad_input_stops_before_a_run_folder_exists(refusal, files, tmp_path):
    graphs, texts = files
    train = ["train", "graph-text", "--out", tmp_path / "run", "--graphs", graphs]
    assert "graphs.jsonl, line 1: expected a text" in refusal(*train, "--texts", graphs)
    assert "none.txt: no such file" in refusal(*train, "--texts", tmp_path / "none.txt")
    assert "--graphs and --texts" in refusal(*train)
    train += ["--texts", texts]
    assert "one positive value" in refusal(*train, "--steps", 1, "--minutes", 1)
    assert "the settings are width" in refusal(*train, "--set", "wdith=3")
    assert "expected a value like" in refusal(*train, "--set", "width=wide")
    assert "takes no --count" in refusal(*train, "--count", 3)
    assert "not a run folder" in refusal("extract", tmp_path, texts)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("words", "status"), [(["--help"], 0), (["train", "--nonsense"], 2)])
def test_flags_are_checked_before_keras_is_imported(words, status):
    command = [sys.executable, "-X", "importtime", "-m", "cyclekeras", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status
    assert "Traceback" not in done.stderr
    assert "keras" not in [line.split()[-1] for line in done.stderr.splitlines()]


@pytest.mark.slow
def test_demo_shows_held_out_examples_in_both_directions(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(graph_text, "_DEMO_STEPS", 5)
    preset = functools.partial(graph_text.GraphTextPreset, least_probability=0.0)
    monkeypatch.setattr(graph_text, "GraphTextPreset", preset)
    examples = graph_text.demo(Run(tmp_path))["examples"]
    shown = capsys.readouterr().err
    assert [len(example["graph"]) for example in examples] == [1, 2, 3]
    assert all(e["text"] in shown and e["verbalized"][0] in shown for e in examples)
    assert all(example["extracted"] for example in examples)
