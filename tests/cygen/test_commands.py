import csv
import json
import shutil

import keras
import numpy as np
import pytest
from PIL import Image

from cyclekeras.cli.main import main

QUICK = ["--set=flow_steps=0", "--set=draws=1", "--set=components=4"]


def read(path):
    with path.open() as file:
        header, *rows = csv.reader(file)
    return header, np.array(rows)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Two kinds of row, in columns of wildly different units."""
    random = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("table") / "table.csv"
    lines = ["time,dose,count,site,kind"]
    for large in random.random(400) < 0.25:
        time, dose = 1.7e9 + random.normal(), 1e-7 * random.normal(10 * large)
        lines.append(f"{time},{dose},{random.poisson(3)},7,{'large' if large else '=small'}")
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def run(table):
    out = table.parent / "run"
    main(
        [
            "train",
            "cygen",
            f"--data={table}",
            f"--out={out}",
            "--steps=500",
            "--set=label=kind",
            *QUICK,
        ]
    )
    return out


def test_samples_come_back_in_the_columns_and_units_of_the_table(cli, run, tmp_path):
    cli("sample", run, "--count=1000", f"--out={tmp_path / 'new.csv'}")
    header, rows = read(tmp_path / "new.csv")
    assert header == ["time", "dose", "count", "site", "kind"]
    time, dose = rows[:, :2].astype(float).T
    assert abs(time.mean() - 1.7e9) < 0.3
    assert 0.7 < time.std() < 1.3
    assert all(count.isdecimal() for count in rows[:, 2])
    assert set(rows[:, 3]) == {"7"}
    assert set(rows[:, 4]) == {"large", "'=small"}
    assert np.mean(rows[:, 4] == "large") == pytest.approx(0.25, abs=0.06)
    assert np.mean((dose > 5e-7) == (rows[:, 4] == "large")) > 0.97


def test_given_classes_get_their_own_samples(cli, refusal, run, tmp_path):
    given, out = tmp_path / "given.csv", tmp_path / "new.npy"
    given.write_text("kind\nlarge\n=small\nlarge\n")
    cli("sample", run, "--count=50", f"--given={given}", f"--out={out}")
    assert np.load(out).shape == (3, 50, 4)
    np.testing.assert_allclose(np.load(out)[..., 1].mean(1), [1e-6, 0, 1e-6], atol=1.5e-7)
    given.write_text("medium")
    assert "given.csv: no class 'medium'" in refusal(
        "sample", run, "--count=1", f"--given={given}", f"--out={out}", "--overwrite"
    )


def test_encode_finds_its_columns_by_name(cli, refusal, run, table, tmp_path):
    header, rows = read(table)
    other = tmp_path / "other.csv"
    other.write_text("\n".join(",".join(row[::-1]) for row in [header, *rows]))
    for name, path in {"a": table, "b": other}.items():
        cli("encode", run, path, f"--out={tmp_path / name}.npy")
    assert np.load(tmp_path / "a.npy").shape == (400, 4)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), np.load(tmp_path / "b.npy"))
    other.write_text("time,count\n1,2\n")
    assert "'dose'" in refusal("encode", run, other, f"--out={tmp_path / 'c.npy'}")


def test_score_ranks_a_row_that_is_odd_for_its_label_last(cli, refusal, run, table, tmp_path):
    header, rows = read(table)
    rows[7, 4] = "large" if rows[7, 4] != "large" else "=small"
    odd, out = tmp_path / "odd.csv", tmp_path / "scores.csv"
    odd.write_text("\n".join(",".join(row[::-1]) for row in [header, *rows]))
    assert cli("score", run, odd, f"--out={out}")[0]["rows"] == 400
    assert read(out)[0] == ["log_density"] and read(out)[1].astype(float).argmin() == 7
    assert "--overwrite" in refusal("score", run, odd, f"--out={out}")
    np.save(tmp_path / "bare.npy", rows[:, :4].astype(float))
    message = refusal("score", run, tmp_path / "bare.npy", f"--out={tmp_path / 'new.csv'}")
    assert "bare.npy: a class-conditional model needs a label" in message


def test_a_run_reports_that_its_short_steps_do_not_make_a_chain_that_holds(run):
    check = json.loads((run / "metrics.json").read_text())["chain_check"]
    assert check["holds"] is False and check["correlation"] > 0.5
    assert "from_box" in (run / "report.html").read_text()


def test_evaluate_scores_rows_that_training_never_saw(cli, run):
    (scores,) = cli("evaluate", run)
    assert scores["rows"] == 40
    assert scores["compatibility"]["rectangles"] == 80
    assert scores["latent_accuracy"] > 0.9
    assert scores["nearest_neighbour_accuracy"] < 0.75
    assert {"samples.png", "latent.png", "losses.png"} <= {path.name for path in run.iterdir()}
    history = [json.loads(line) for line in (run / "history.jsonl").read_text().splitlines()]
    assert history[-1]["compatibility"] > 0


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="TensorFlow exports")
def test_the_export_draws_by_class_and_seed(cli, run, table, tmp_path):
    import tensorflow as tf

    (result,) = cli("export", run, f"--out={tmp_path}")
    served = tf.saved_model.load(result["saved_model"])
    draw, encode, decode = (served.signatures[name] for name in ("sample", "encode", "decode"))
    label = tf.constant([0, 1] * 20)
    x = draw(label=label, seed=tf.constant(1))["x"]
    np.testing.assert_array_equal(x, draw(label=label, seed=tf.constant(1))["x"])
    assert np.mean((x[:, 1] > 5e-7).numpy() == label) > 0.9
    back = decode(z=encode(x=x)["z"], label=label)["x"]
    np.testing.assert_allclose(back[:, 1], x[:, 1], atol=3e-7)


def test_a_folder_of_images_trains_and_is_scored_with_named_features(cli, tmp_path):
    random = np.random.default_rng(0)
    for index in range(40):
        path = tmp_path / "images" / ("dark", "light")[index % 2] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(100, size=(9, 7, 3), dtype="uint8") + index % 2 * 150).save(
            path
        )
    run = tmp_path / "run"
    cli(
        "train",
        "vae",
        f"--data={tmp_path / 'images'}",
        f"--out={run}",
        "--steps=5",
        "--set=width=4",
        "--set=latent=2",
        *QUICK,
    )
    cli("sample", run, "--count=4", f"--out={tmp_path / 'grid.png'}")
    assert Image.open(tmp_path / "grid.png").size == (2 * 8 + 1, 2 * 10 + 1)
    (scores,) = cli("evaluate", run, "--set=features=classifier")
    assert scores["fid"]["features"] == "small classifier trained on 36 images"
    assert scores["fid"]["distance"] > 0
    shutil.copy(path, path.with_name("more.png"))
    with pytest.raises(SystemExit):
        cli("evaluate", run, "--set=features=none")


def test_a_run_that_diverges_keeps_its_last_good_weights(cli, capfd, tmp_path):
    with pytest.raises(SystemExit) as stop:
        cli(
            "train",
            "vae",
            "--data=pinwheel",
            f"--out={tmp_path}",
            "--steps=50",
            "--set=learning_rate=1e9",
            *QUICK,
        )
    assert stop.value.code == 1
    assert "checkpoint.keras" in capfd.readouterr().err
    kept = keras.saving.load_model(tmp_path / "checkpoint.keras")
    assert all(np.isfinite(weight).all() for weight in kept.get_weights())


@pytest.mark.parametrize(
    ("last_line", "settings", "expected"),
    [
        ("1,nan", [], "line 32: column 'b' is 'nan'"),
        ("inf,1", [], "line 32: column 'a' is 'inf'"),
        ("1,many", [], "line 32: column 'b' holds the text 'many'"),
        ("1,rare", ["--set=label=b"], "training rows"),
        ("1,2", ["--set=conditional=true"], "needs labels"),
        ("1,2", ["--set=sampler=best"], "no sampler 'best'"),
        ("1,2", ["--set=latent=0"], "latent must be positive"),
        ("1,2", ["--set=network=conv"], "does not take rows of shape (2,)"),
    ],
)
def test_bad_input_is_refused_before_training(refusal, tmp_path, last_line, settings, expected):
    data = tmp_path / "data.csv"
    data.write_text("a,b\n" + "".join(f"{i},{i % 7}\n" for i in range(30)) + last_line)
    assert expected in refusal(
        "train", "continuous-cygen", f"--data={data}", f"--out={tmp_path / 'run'}", *settings
    )
    assert not (tmp_path / "run").exists()


def test_too_few_rows_are_refused(refusal, tmp_path):
    np.save(tmp_path / "few.npy", np.ones((3, 2)))
    message = refusal("train", "vae", f"--data={tmp_path / 'few.npy'}", f"--out={tmp_path / 'run'}")
    assert "has 3 rows" in message
