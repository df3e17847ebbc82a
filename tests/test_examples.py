"""Each example at a small size, in this process."""

import json
import runpy
import socket
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from absl import flags
from absl.testing import flagsaver

import cyclekeras as ck

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(capfd, tmp_path, monkeypatch):
    """Run an example with flags, and return the JSON lines that it printed."""
    monkeypatch.chdir(tmp_path)

    @flagsaver.flagsaver
    def run(name, **values):
        main = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]
        main(flags.FLAGS([name, *(f"--{flag}={value}" for flag, value in values.items())]))
        lines = capfd.readouterr().out.splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    return run


def test_every_example_has_a_test():
    tests = Path(__file__).read_text("utf-8")
    assert [path.name for path in EXAMPLES.glob("*.py") if f'"{path.stem}"' not in tests] == []


@pytest.mark.slow
def test_your_graphs(example):
    texts, graphs = ck.data.unpair(ck.data.toy_corpus(16))
    Path("graphs.jsonl").write_text("\n".join(json.dumps({"triples": g}) for g in graphs))
    Path("texts.txt").write_text("\n".join(text.text for text in texts))
    files = {"graphs": "graphs.jsonl", "texts": "texts.txt", "out": "model.keras"}
    lines = example("your_graphs", **files, epochs=1, width=8)
    assert all(graphs[0][0][0].replace("_", " ") in text for text in lines[0]["texts"])
    assert lines[3]["text"] == texts[0].text and lines[3]["triples"]
    assert Path("model.keras").is_file()


def test_your_table(example):
    rows = np.random.default_rng(0).normal([170, 0.5], [10, 0.01], (60, 2))
    np.savetxt("table.csv", rows, delimiter=",", header="height,share", comments="")
    example("your_table", table="table.csv", out="new.csv", count=50, epochs=1)
    new = np.genfromtxt("new.csv", delimiter=",", names=True)
    assert len(new) == 50
    assert abs(new["height"].mean() - 170) < 20 and abs(new["share"].mean() - 0.5) < 0.02


def test_unpaired_labels_finds_both_groups_and_their_spread(example):
    groups = example("unpaired_labels")
    assert sorted(group["label"] for group in groups) == [0, 1]
    np.testing.assert_allclose([group["mean"] for group in groups], [[-2, 0], [2, 0]], atol=0.2)
    np.testing.assert_allclose([group["spread"][1] for group in groups], 0.8, atol=0.2)


def test_plain_keras_keeps_the_encoder_from_collapsing(example):
    plain, compatible = example("plain_keras", epochs=5)
    assert compatible["width"] > 2 * plain["width"]


def test_export_and_query(example):
    inputs, answer = example("export_and_query", out="serving", epochs=1, points=50)
    assert sorted(inputs["sample"]) == ["count", "seed"]
    assert np.shape(answer["x"]) == np.shape(answer["z"]) == (3, 2)
    assert Path("serving/1/saved_model.pb").is_file()


def test_cygen_ablations(example):
    (scores,) = example("cygen_ablations", out="out", steps=1, points=20, variant="VAE")
    assert all(0 <= scores[sampler] <= 1 for sampler in ("no chain", "Langevin", "Gibbs"))
    assert Path("out/samples.png").is_file()


@pytest.mark.slow
def test_t5_generator(example):
    (written,) = example("t5_generator", warm_up=0, steps=1)
    assert all("MS Żagiel" in text for text in written["texts"])


@pytest.mark.slow
def test_tfgnn_encoder(example):
    (result,) = example("tfgnn_encoder", steps=2, width=8)
    assert result["moved"] > 0 and "MS Ada" in result["text"]


def test_paper_tables(example, monkeypatch):
    pictures = np.random.default_rng(0).integers(256, size=(60, 8, 8), dtype="uint8")
    parts = {"x": pictures, "y": np.arange(60) % 2}
    Path("mnist").mkdir()
    np.savez("mnist/mnist", **{f"{k}_{s}": v for k, v in parts.items() for s in ("train", "test")})
    monkeypatch.setenv("CYCLEKERAS_DATA", ".")
    small = {"rows": "vae", "epochs": 1, "set": "flow_steps=0", "features": "none"}
    (row,) = example("paper_tables", table="mnist", out="runs", **small)
    assert (row["row"], row["split"], row["rows"]) == ("vae", "test", 60)
    assert 0 <= row["latent_accuracy"] <= 1


def test_two_workers(tmp_path):
    with socket.create_server(("localhost", 0)) as a, socket.create_server(("localhost", 0)) as b:
        addresses = ",".join(f"localhost:{free.getsockname()[1]}" for free in (a, b))
    script = (EXAMPLES / "two_workers").with_suffix(".py")
    command = [sys.executable, script, "--epochs=1", f"--workers={addresses}"]
    workers = [
        subprocess.Popen([*command, f"--index={i}", f"--out={i}.keras"], cwd=tmp_path, stdout=PIPE)
        for i in range(2)
    ]
    try:
        first, second = (json.loads(worker.communicate(timeout=300)[0]) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    assert first["sum_of_weights"] == second["sum_of_weights"]
    assert [path.name for path in tmp_path.glob("*.keras")] == ["0.keras"]
