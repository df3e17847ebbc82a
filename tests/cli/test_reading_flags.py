"""The flags that settle how a file is read reach the reader, and stay with the run."""

import numpy as np
import openpyxl
import pytest
from PIL import Image

import cyclekeras as ck
from tests.cli.test_nothing_lost import QUICK

VALUES = np.random.default_rng(0).integers(1001, 9999, (40, 2)) / 1000


def test_a_run_reads_its_table_again_as_it_was_told_to(cli, refusal, tmp_path):
    rows = [f"{a:.3f}\t{b:.3f}".replace(".", ",") for a, b in VALUES]
    (table := tmp_path / "t.tsv").write_text("\n".join(["2019\t2020", *rows]))
    train = ["train", "vae", "--data", table, "--out", tmp_path / "run", *QUICK]
    assert "--header" in refusal(*train, "--decimal=,")
    assert "--decimal" in refusal(*train, "--header")
    cli(*train, "--header", "--decimal=,")

    assert cli("evaluate", tmp_path / "run")[0]["rows"] == 4
    cli("sample", tmp_path / "run", "--count=200", "--out", tmp_path / "new.csv")
    drawn = ck.data.read_array(tmp_path / "new.csv")
    assert drawn.columns == ["2019", "2020"]
    assert drawn.values.mean() == pytest.approx(VALUES.mean(), abs=3)


def test_a_sheet_is_chosen_by_its_name(cli, refusal, tmp_path):
    book = openpyxl.Workbook()
    for name, rows in {"p": [[0.25, 0.5], [0.75, 0.5]], "q": [[0.5, 0.5], [0.5, 0.5]]}.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "tables.xlsx")
    np.save(q := tmp_path / "q.npy", [[1 / 3, 2 / 3], [0.6, 0.4]])
    check = ["check", "--x_given_z", path, "--z_given_x", q]
    assert "--sheet" in refusal(*check)
    assert [cli(*check, "--sheet", name)[0]["compatible"] for name in "pq"] == [True, False]


def test_new_images_get_the_size_of_the_training_ones(cli, refusal, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for index in range(40):
        Image.new("L", (5 + index % 3, 7), 6 * index).save(folder / f"{index}.png")
    train = ["train", "vae", "--data", folder, "--out", tmp_path / "run", *QUICK]
    assert "--resize" in refusal(*train)
    cli(*train, "--resize=4", "--set=network=dense")
    cli("encode", tmp_path / "run", folder, "--out", tmp_path / "z.npy")
    assert len(np.load(tmp_path / "z.npy")) == 40
    assert ck.training.Run(tmp_path / "run").load().row_shape == (4, 4, 1)


def test_rdf_is_read_in_the_language_that_is_asked_for(cli, tmp_path):
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    (path := tmp_path / "g.ttl").write_text(
        f'<urn:a> <urn:near> <urn:b> ; {label} "Vienna"@en, "Wien"@de .\n'
        f'<urn:b> {label} "Prague"@en, "Prag"@de .\n'
    )
    (texts := tmp_path / "texts.txt").write_text("Vienna is near Prague.")
    run, files = tmp_path / "run", ["--graphs", path, "--texts", texts]
    cli("train", "graph-text", *files, "--baseline=rule-based", "--out", run)
    assert cli("verbalize", run, path) == [{"texts": ["Vienna near Prague"]}]
    assert cli("verbalize", run, path, "--language=de") == [{"texts": ["Wien near Prag"]}]
