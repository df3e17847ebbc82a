import csv
import json

import numpy as np
import pytest
from PIL import Image

from cyclekeras.cycle_cvae.commands import demo
from cyclekeras.training import Run

CENTRES = np.array([[1000, 0.01], [3000, 0.05]])
SPREAD = np.array([100, 0.004])


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_csv(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_the_demo_learns_digit_tiles_where_the_plain_cycle_cannot(tmp_path, cli):
    scores = demo(Run(tmp_path / "digit-tiles"))
    assert scores["digit_accuracy"] >= 0.95
    assert scores["clean_borders"] >= 0.9
    assert scores["positions"] == 9
    assert scores["cycle_base"]["fewest_positions_of_a_digit"] <= 1
    assert Image.open(scores["picture"]).width > 1000
    run = tmp_path / "digit-tiles"
    assert cli("evaluate", run)[0]["clean_borders"] == scores["clean_borders"]
    cli("sample", run, "--count", 4, "--out", tmp_path / "four.png")
    assert Image.open(tmp_path / "four.png").size == (57, 69)


def test_a_raw_table_and_a_shorter_list_of_names(cli, refusal, tmp_path):
    rng = np.random.default_rng(0)
    groups = (rng.random(600) < 0.5).astype(int)
    values = rng.normal(CENTRES[groups], SPREAD)
    x = write_csv(tmp_path / "x.csv", ["mass", "ratio"], values)
    y = write_csv(tmp_path / "y.csv", ["kind"], [["oak"], ["elm"]] * 20)
    run, out = tmp_path / "run", tmp_path / "out.csv"
    (scores,) = cli("train", "cycle-cvae", "--x", x, "--y", y, "--out", run, "--steps", 1500)
    assert scores == json.loads((run / "metrics.json").read_text())
    assert scores["mapping"]["settled"] is False  # The two names are equally frequent.
    assert scores["label_shares"]["oak"]["predicted"] == pytest.approx(0.5, abs=0.05)

    cli(
        "encode",
        run,
        write_csv(tmp_path / "new.csv", ["ratio", "mass"], values[:, ::-1]),
        "--out",
        out,
    )
    names = np.array([row["y"] for row in read_csv(out)])
    assert [len(set(names[groups == group])) for group in (0, 1)] == [1, 1]

    (tmp_path / "given.txt").write_text(names[groups == 1][0])
    cli(
        "sample",
        run,
        "--given",
        tmp_path / "given.txt",
        "--count",
        500,
        "--out",
        out,
        "--overwrite",
    )
    drawn = np.array([[row["mass"], row["ratio"]] for row in read_csv(out)], float)
    assert np.all(np.abs(drawn.mean(axis=0) - CENTRES[1]) < SPREAD)
    np.testing.assert_allclose(drawn.std(axis=0), SPREAD, rtol=0.5)

    (tmp_path / "given.txt").write_text("ash")
    message = refusal(
        "sample", run, "--given", tmp_path / "given.txt", "--count", 1, "--out", out, "--overwrite"
    )
    assert "given.txt: 'ash' is not one of the labels elm, oak" in message
    write_csv(x, ["mass", "ratio"], values[1:])
    assert "have changed" in refusal("evaluate", run)


def test_raw_arrays_with_a_continuous_y(cli, refusal, tmp_path):
    rng = np.random.default_rng(0)
    np.save(x := tmp_path / "x.npy", rng.normal(size=(900, 3)) * [1, 10, 100])
    np.save(y := tmp_path / "y.npy", rng.normal(50, 5, size=400))
    run, known = tmp_path / "run", np.load(x)[:30]
    np.savez(pairs := tmp_path / "pairs.npz", x=known, y=50 - known[:, 1] / 2)
    cli("train", "cycle-cvae", "--x", x, "--y", y, "--pairs", pairs, "--out", run, "--steps", 400)
    cli("encode", run, x, "--out", tmp_path / "codes.csv")
    inferred = np.array([row["y1"] for row in read_csv(tmp_path / "codes.csv")], float)
    assert (inferred.mean(), inferred.std()) == pytest.approx((50, 5), abs=1)
    assert np.corrcoef(inferred, np.load(x)[:, 1])[0, 1] < -0.8
    cli("sample", run, "--given", y, "--count", 2, "--out", tmp_path / "drawn.npy")
    assert np.load(tmp_path / "drawn.npy").shape == (400, 2, 3)
    assert "--given" in refusal("sample", run, "--count", 2, "--out", tmp_path / "more.npy")
    assert "y.npy: x needs rows of shape (3,)" in refusal(
        "encode", run, y, "--out", tmp_path / "z.npy"
    )


def test_bad_requests_stop_before_training(refusal, tmp_path):
    start = "train", "cycle-cvae", "--out", tmp_path / "run"
    x = write_csv(tmp_path / "x.csv", ["time"], [[1_700_000_000], [1_700_000_003]])
    assert "--x FILE with --y FILE" in refusal(*start, "--x", x)
    assert "width must be positive" in refusal(*start, "--data", "digit-tiles", "--set", "width=0")
    assert "column time of x varies too little" in refusal(*start, "--x", x, "--y", x)
    y = write_csv(tmp_path / "y.csv", ["kind"], [["oak"]] * 3)
    assert "y.csv: needs at least two different labels" in refusal(*start, "--x", x, "--y", y)
    assert not (tmp_path / "run").exists()
