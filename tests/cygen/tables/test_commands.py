import json
import re
import shutil
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

from cyclekeras.cli.main import main
from cyclekeras.cygen.tables.stopping import HeldOutStopping
from cyclekeras.training import Run
from tests.cygen.tables.stays import COUNTRIES, SECRETS, read_stays, stays, write_stays
from tests.training.cluster import two_workers

needs_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="exports")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = write_stays(tmp_path_factory.mktemp("stays") / "stays.csv", stays())
    main(["train", "cygen", f"--data={table}", f"--out={table.parent / 'run'}", "--steps=250"])
    return table.parent / "run"


@pytest.fixture(scope="module")
def model(run):
    return Run(run).load()


@pytest.fixture
def cli(cli, model, run, monkeypatch):
    """The commands share one loaded model, so that each of its graphs is traced once."""
    load = Run.load
    monkeypatch.setattr(Run, "load", lambda self: model if self.folder == run else load(self))
    return cli


def secrets_in(content):
    return [secret for secret in SECRETS if secret.encode() in content]


def test_samples_keep_the_formats_and_the_rules_of_the_table(cli, run, tmp_path):
    cli("sample", run, "--count=2000", "--out", out := tmp_path / "new.csv")
    header, *lines = out.read_text().splitlines()
    assert header == ";".join(stays().columns)
    day = r"\d\d\.\d\d\.20\d\d"
    row = rf"1\d{{7}};synthetic-\d+;[^;]+;\w+;{day};{day};\d+,\d\d;(\d*[05])?;(True|False);EUR;"
    assert [line for line in lines if not re.fullmatch(row, line)] == []
    assert "'=Bern" in out.read_text() and secrets_in(out.read_bytes()) == []
    new = read_stays(out)
    assert new["booking"].is_unique and new["country"].equals(new["city"].map(COUNTRIES))
    nights = (new["departure"] - new["arrival"]).dt.days
    assert nights.min() == 1 and np.mean(nights <= 4) > 0.99
    assert np.mean(new["arrival"].dt.day_of_week < 5) > 0.99
    assert np.mean((new["price"] > 150) == (new["city"] == "Paris")) > 0.93
    shares = [new["tip"].isna().mean(), np.mean(new["tip"] == 0), new["paid"].mean()]
    assert shares == pytest.approx([0.1, 0.63, 0.8], abs=0.05)


def test_given_cells_are_kept_and_heeded(cli, refusal, run, tmp_path):
    (given := tmp_path / "given.csv").write_text("Price,departure\n205.5,\n,2022-06-01\n")
    cli("sample", run, "--count=200", "--given", given, "--out", out := tmp_path / "new.parquet")
    dear, leaving = (rows for _, rows in pd.read_parquet(out).groupby(np.arange(400) // 200))
    assert set(dear["price"]) == {205.5} and np.mean(dear["city"] == "Paris") > 0.85
    assert set(leaving["departure"]) == {"01.06.2022"}
    assert set(leaving["arrival"]) == {f"{day}.05.2022" for day in range(28, 32)}
    sample = ["sample", run, "--count=1", "--given", given, "--out", tmp_path / "x.csv"]
    for text, message in {
        "country\nFrance\n\nSpain\n": "line 4: column 'country' holds 'Spain', which is none of",
        "arrival,departure\n2022-06-02,2022-06-01\n": "never below 'arrival'",
    }.items():
        given.write_text(text)
        assert message in refusal(*sample)
    assert "does not hold numbers" in refusal("sample", run, "--count=1", f"--out={tmp_path}/x.npy")


def test_impute_changes_only_the_empty_cells(cli, run, tmp_path):
    table = stays()[:100]
    holed = write_stays(tmp_path / "holed.csv", table.assign(country=None, departure=None))
    holed.write_text(holed.read_text().replace(";0;", ";0,0;"))
    for name, flags in ("once.csv", []), ("thrice.csv", ["--count=3"]):
        cli("impute", run, holed, "--out", tmp_path / name, *flags)
    before, once, thrice = (
        pd.read_csv(tmp_path / f"{name}.csv", sep=";", dtype=str).replace("'=Bern", "=Bern")
        for name in ("holed", "once", "thrice")
    )
    assert thrice.pop("draw").tolist() == [*"1" * 100, *"2" * 100, *"3" * 100]
    for filled in once, thrice[200:].reset_index(drop=True):
        assert filled.astype(object).where(before.notna()).equals(before.astype(object))
        assert filled.drop(columns="note").notna().all().all()
        assert filled["country"].drop(17).equals(table["country"].drop(17))
    assert not thrice["departure"][:100].equals(once["departure"])


def test_rows_that_break_a_rule_score_lowest(cli, run, tmp_path):
    table = stays()[100:300].reset_index(drop=True)
    table.loc[0, ["city", "country"]] = "Graz", "France"
    table.loc[1, "price"] = 5000
    table.loc[2, "departure"] += pd.Timedelta(days=60)
    table.loc[3, "currency"] = "USD"
    rows = write_stays(tmp_path / "rows.csv", table.drop(columns=["booking", "email"]))
    cli("score", run, rows, "--out", tmp_path / "scores.csv")
    assert set(pd.read_csv(tmp_path / "scores.csv")["log_density"].nsmallest(4).index) == {
        0,
        1,
        2,
        3,
    }
    cli("encode", run, rows, "--out", tmp_path / "z.npy")
    z = np.load(tmp_path / "z.npy")
    centres = [z[(table["city"] == "Paris") == side].mean(axis=0) for side in (False, True)]
    nearer = np.argmin([np.linalg.norm(z - centre, axis=1) for centre in centres], axis=0)
    assert np.mean(nearer == (table["city"] == "Paris")) > 0.95


def test_the_run_compares_its_samples_and_holds_no_lone_value(cli, refusal, run, tmp_path):
    page, metrics = (
        (run / "report.html").read_text(),
        json.loads((run / "metrics.json").read_text()),
    )
    assert "not differential privacy" in page and page.count("<img") == 3
    assert metrics["closer_to_train"] == pytest.approx(0.5, abs=0.08)
    assert metrics["pair_error"]["samples"] < 1.3 * metrics["pair_error"]["training_rows"]
    archive = zipfile.ZipFile(run / "model.keras")
    contents = [*map(archive.read, archive.namelist()), *(p.read_bytes() for p in run.glob("*.*"))]
    assert secrets_in(b"".join(contents)) == []

    assert cli("evaluate", run)[0]["pair_error"] == metrics["pair_error"]
    other = write_stays(tmp_path / "other.csv", stays()[:50].assign(paid=False))
    scores = cli("evaluate", run, "--data", other)[0]
    assert scores["rows"] == 50 and scores["column_errors"]["paid"] == pytest.approx(80, abs=5)
    moved = shutil.copytree(run, tmp_path / "run")
    (moved / ".paths.json").write_text(json.dumps({"data": str(other)}))
    assert "has changed" in refusal("evaluate", moved)
    assert "is an input" in refusal("impute", run, other, "--out", other, "--overwrite")


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        (["1,x"] * 10, [], "has 10 rows, but training needs 20"),
        (["1,x"] * 30 + ["inf,x"], [], "line 32: column 'a' holds 'inf'"),
        (["1,01/02/2024"] * 30, [], """--set types='{"B": "%d/%m/%Y"}'"""),
        (["1,x"] * 30, ['--set=types={"B": "number"}'], "line 2: column 'B' holds 'x'"),
        (["1,x"] * 30, ["--set=width=0"], "width must be a positive"),
        (["1,x"] * 30, ["--set=latent=2"], "chooses the continuous model"),
    ],
)
def test_bad_input_is_refused_before_training(refusal, tmp_path, lines, flags, message):
    (data := tmp_path / "data.csv").write_text("\n".join(["a,B", *lines]))
    assert message in refusal("train", "cygen", "--data", data, "--out", tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@needs_tensorflow
def test_every_job_is_served_as_in_python(cli, model, run, tmp_path):
    import tensorflow as tf

    (result,) = cli("export", run, "--out", tmp_path)
    assert secrets_in(b"".join(p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())) == []
    served = tf.saved_model.load(result["saved_model"]).signatures

    def ask(job, **inputs):
        answer = served[job](**{name: tf.constant(value) for name, value in inputs.items()})
        return {name: value.numpy() for name, value in answer.items()}

    def values(rows):
        if isinstance(rows, np.ndarray):
            rows = pd.DataFrame(np.char.decode(rows.astype(bytes)), columns=model.schema.names)
        return model.schema.values(rows)[2:]

    holed = stays()[:20].assign(country=None, departure=None)
    cells = holed.astype(str).fillna("").to_numpy().tolist()
    for answer, expected in [
        (ask("sample", count=50, seed=4), model.sample(50, 4)),
        (ask("sample_batch", seed=[4]), model.sample(1, 4)),
        (ask("sample_given", cells=cells, seed=4), model.sample(1, 4, holed)),
        (ask("impute", cells=cells), model.impute(holed)),
        (ask("impute_at_random", cells=cells, seed=4), model.impute(holed, 1, 4)),
    ]:
        np.testing.assert_array_equal(values(answer["cells"]), values(expected))
    np.testing.assert_allclose(ask("encode", cells=cells)["z"], model.encode(holed), atol=1e-5)
    cells[1][4], cells[2][6] = "2023-02-30", "dear"
    answer = ask("score_batch", cells=cells)
    assert [bool(error) for error in answer["error"][:4]] == [False, True, True, False]
    np.testing.assert_allclose(answer["log_density"][3:], model.log_density(holed)[3:], rtol=1e-5)


@pytest.mark.slow
def test_shards_train_and_resume_to_the_same_weights(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("cyclekeras.cygen.tables.sources._SAMPLE_ROWS", 400)
    table = stays().drop(columns=["note"]).assign(arrival=lambda t: t["arrival"].dt.date)
    for city, rows in table.groupby("country"):
        rows.iloc[:, :: 1 if city == "Austria" else -1].to_parquet(tmp_path / f"{city}.parquet")
    train = [
        "train",
        "cygen",
        f"--data={tmp_path}/*.parquet",
        "--steps=90",
        "--checkpoint_seconds=0",
    ]
    cli(*train[:-1], "--out", tmp_path / "whole")

    def fail(self, batch, logs=None, begin=HeldOutStopping.on_train_batch_begin):
        if batch == 15:
            raise MemoryError
        begin(self, batch)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(HeldOutStopping, "on_train_batch_begin", fail)
        cli(*train, "--out", tmp_path / "broken")
    cli(*train[:-1], "--out", tmp_path / "broken")
    whole, resumed = (Run(tmp_path / name).load() for name in ("whole", "broken"))
    np.testing.assert_equal(resumed.get_weights(), whole.get_weights())
    cli("sample", tmp_path / "whole", "--count=1000", "--out", out := tmp_path / "x/new.parquet")
    new = pd.read_parquet(out)
    assert new.dtypes.equals(table.dtypes) and type(new["arrival"][0]) is type(table["arrival"][0])
    assert np.mean(new["country"] == "France") == pytest.approx(0.6, abs=0.07)


@pytest.mark.slow
@needs_tensorflow
def test_two_workers_train_one_model(tmp_path):
    table = write_stays(tmp_path / "stays.csv", stays()[["city", "price"]])
    train = ["train", "cygen", "--data", table, "--out", tmp_path / "run", "--steps=150"]
    with two_workers("-m", "cyclekeras", *train) as workers:
        chief, other = (worker.result() for worker in workers)
    assert chief == other
    new = Run(tmp_path / "run").load().sample(500, 0)
    assert np.mean((new["price"] > 150) == (new["city"] == "Paris")) > 0.85


def test_the_continuous_model_can_be_asked_for_by_name(refusal, tmp_path):
    (data := tmp_path / "data.csv").write_text("a,b\n" + "1,x\n" * 30)
    train = ["train", "continuous-cygen", "--data", data, "--out", tmp_path / "run"]
    assert "but models take numbers" in refusal(*train)
