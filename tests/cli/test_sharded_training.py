import json

import numpy as np

from cyclekeras.training import Run

TINY = "--set=flow_steps=0", "--set=draws=1", "--set=components=2"


def test_a_table_in_shards_that_are_sorted_by_class(cli, refusal, tmp_path):
    random = np.random.default_rng(0)
    for kind, centre in ("low", 100), ("high", 200):
        rows = random.normal([centre, 0], 1, (300, 2))
        lines = ["a,b,kind", *(f"{a},{b},{kind}" for a, b in rows)]
        (tmp_path / f"{kind}.csv").write_text("\n".join(lines))
    run, data = tmp_path / "run", f"--data={tmp_path}/*.csv"
    command = "train", "vae", data, "--out", run, "--steps=300", "--set=label=kind", *TINY
    assert cli(*command)[0]["rows"] == 60
    drawn = Run(run).load().sample(50, 0, given=["low", "high"])
    np.testing.assert_allclose(drawn[..., 0].mean(axis=1), [100, 200], atol=10)
    assert "--overwrite" in refusal(*command)
    (tmp_path / "low.csv").unlink()
    assert "has changed" in refusal("evaluate", run)
    assert "in quotes" in refusal("train", "vae", "--data", "1.csv", "2.csv", "--out", run)


def test_a_cycle_from_shards_of_x_and_one_file_of_labels(cli, tmp_path):
    random = np.random.default_rng(0)
    for shard in 0, 1:
        np.save(tmp_path / f"{shard}.npy", random.normal(10 * shard, 1, (200, 2)))
    (tmp_path / "y.txt").write_text("oak\nelm\n" * 5)
    sides = f"--x={tmp_path}/*.npy", f"--y={tmp_path}/y.txt"
    run = tmp_path / "run"
    cli("train", "cycle-cvae", *sides, "--out", run, "--steps=300", "--set=width=16")
    assert sorted(Run(run).load().infer([[0, 0], [10, 10]])) == [0, 1]
    assert json.loads((run / "settings.json").read_text())["label_counts"] == [5, 5]
    assert {"latent.png", "samples.png", "report.html"} <= {path.name for path in run.iterdir()}
