"""No command or call replaces a file that is not ours, unless asked, and none replaces an input."""

import json
import shutil

import numpy as np
import pytest

import cyclekeras as ck
from cyclekeras.cli.main import main
from cyclekeras.errors import InputError
from cyclekeras.io.ownership import is_run_folder
from cyclekeras.metrics.pictures import save_scatter
from tests.saved.test_saved import HERE, unpacked
from tests.training.noisy import X, noisy

QUICK = ["--steps=2", "--set=flow_steps=0", "--set=draws=1", "--set=components=1"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_table(path, seed, rows=40):
    ck.data.write_array(path, np.random.default_rng(seed).normal(size=(rows, 2)), ["a", "b"])
    return path


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("private") / "t.csv", 0)


@pytest.fixture(scope="module")
def run(table):
    main(["train", "vae", f"--data={table}", f"--out={table.parent / 'run'}", *QUICK])
    return table.parent / "run"


@pytest.mark.parametrize(
    "settings",
    ['{"theme": "dark"}', '{"model": "vae", "seed": 1, "budget": {"steps": 5}}', "[1]", "not JSON"],
)
def test_someone_elses_folder_is_no_run(refusal, table, tmp_path, settings):
    for name in "metrics.json", "report.html", "density.png":
        (tmp_path / name).write_text("{}")
    (tmp_path / "settings.json").write_text(settings)
    before = contents(tmp_path)
    for more in [], ["--overwrite"]:
        message = refusal("train", "vae", "--data", table, "--out", tmp_path, *QUICK, *more)
        assert "not a run folder" in message
    assert str(tmp_path) in refusal("evaluate", tmp_path)
    assert str(tmp_path) in refusal("sample", tmp_path, "--count=1", "--out", tmp_path / "x.npy")
    with pytest.raises((InputError, json.JSONDecodeError)):
        ck.report.write_report(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("archive", sorted(HERE.glob("*/*.zip")), ids=lambda p: p.stem)
def test_the_runs_of_earlier_releases_are_ours(archive, tmp_path):
    assert is_run_folder(unpacked(archive, tmp_path) / "run") == (archive.parent.name != "models")


def test_an_input_or_a_file_of_the_run_is_never_replaced(refusal, run, table, tmp_path):
    other = write_table(tmp_path / "other.csv", 1)
    (tmp_path / "link.csv").symlink_to(table)
    (tmp_path / "hard.csv").hardlink_to(table)
    before = contents(table.parent) | contents(tmp_path)
    sample = ["sample", run, "--count=1", "--overwrite", "--out"]
    assert "is an input" in refusal("encode", run, other, "--overwrite", "--out", other)
    for name in table, tmp_path / "link.csv", tmp_path / "hard.csv", run / ".." / table.name:
        assert "is an input" in refusal(*sample, name)
    assert "a file of a run" in refusal(*sample, run / "samples.png")
    assert contents(table.parent) | contents(tmp_path) == before


def test_nothing_is_written_into_a_folder_or_a_pattern_that_is_read(refusal, tmp_path):
    for index in range(2):
        write_table(tmp_path / "parts" / f"{index}.csv", index)
    with pytest.raises(InputError, match="part of one"):
        ck.training.Run(tmp_path / "parts" / "run").start(
            {"data": str(tmp_path / "parts")}, ck.training.Budget(steps=1), noisy
        )
    shutil.copytree(
        unpacked(HERE / "unfinished" / "vae.zip", tmp_path / "old") / "run", tmp_path / "run"
    )
    (tmp_path / "run" / ".paths.json").write_text(json.dumps({"data": f"{tmp_path}/parts/*.csv"}))
    out = tmp_path / "parts" / "new.csv"
    assert "part of one" in refusal("sample", tmp_path / "run", "--count=1", "--out", out)
    assert len(list((tmp_path / "parts").iterdir())) == 2


def test_any_other_file_is_replaced_only_on_request(cli, refusal, run, table, tmp_path):
    np.save(half := tmp_path / "half.npy", np.full((2, 2), 0.5))
    for name, *words in (
        ["a.csv", "sample", run, "--count=1"],
        ["b.npy", "encode", run, table],
        ["c.png", "check", "--x_given_z", half, "--z_given_x", half],
    ):
        (out := tmp_path / name).write_text("mine")
        assert "--overwrite" in refusal(*words, "--out", out)
        assert out.read_text() == "mine"
        cli(*words, "--out", out, "--overwrite")
        assert out.read_bytes() != b"mine"
    assert len(list(tmp_path.iterdir())) == 4


def test_python_calls_follow_the_same_rule(tmp_path):
    for name in "a.csv", "b.png", "fit.json":
        (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="already exists"):
        ck.data.write_array(tmp_path / "a.csv", X)
    with pytest.raises(InputError, match="no images"):
        ck.data.write_array(tmp_path / "b.png", X, overwrite=True)
    with pytest.raises(InputError, match="not written by cyclekeras"):
        save_scatter(tmp_path / "b.png", {"x": X})
    with pytest.raises(InputError, match="is not ours"):
        noisy(run_eagerly=True).fit(X, callbacks=[ck.training.Checkpoint(tmp_path)], verbose=0)
    assert {path.read_text() for path in tmp_path.glob("[!.]*")} == {"{}"}
    for _ in "new", "our own":
        save_scatter(tmp_path / "c.png", {"x": X})


def test_the_demo_leaves_a_users_run_alone(refusal, run, tmp_path):
    shutil.copytree(run, tmp_path / "pinwheel")
    assert "holds a run" in refusal("demo", "--out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["pinwheel"]


def test_what_is_passed_on_holds_no_path(run, table, tmp_path):
    old = unpacked(HERE / "unfinished" / "vae.zip", tmp_path) / "run"
    (old / "metrics.json").write_text(json.dumps({"scored_on": "/data/pairs.jsonl"}))
    page = ck.report.write_report(old).read_text()
    assert "table.csv" in page and "pairs.jsonl" in page and "/data/" not in page
    assert "t.csv" in (run / "settings.json").read_text()
    assert [p.name for p, held in contents(run).items() if b"private" in held] == [".paths.json"]


def test_evaluate_notices_changed_data_and_scores_other_data(cli, refusal, run, table, tmp_path):
    moved = shutil.copytree(run, tmp_path / "run")
    (moved / ".paths.json").write_text(
        json.dumps({"data": str(write_table(tmp_path / "t.csv", 1, 30))})
    )
    assert "has changed" in refusal("evaluate", moved)
    assert cli("evaluate", moved, "--data", table)[0]["rows"] == 4
    assert cli("evaluate", moved, "--data", tmp_path / "t.csv")[0]["rows"] == 30
    assert "takes no --pairs" in refusal("evaluate", run, "--pairs", table)


def test_held_out_rows_are_counted_aloud(table, tmp_path, capfd):
    main(["train", "vae", f"--data={table}", f"--out={tmp_path}", *QUICK])
    assert "training on 36 rows; 4 more are held out" in capfd.readouterr().err
