import numpy as np
import pytest

from cyclekeras.errors import InputError
from cyclekeras.io.options import ReadOptions
from cyclekeras.io.targets import class_names, read_targets


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("y.csv", "kind\r\noak\r\n\r\nelm\r\n", ["oak", "elm"]),
        ("y.csv", "oak\nelm\noak\n", ["oak", "elm", "oak"]),
        ("y.csv", ",kind\n0,oak\n1,elm\n", ["oak", "elm"]),
        ("y.csv", "id,label\n7,oak\n9,elm\n", ["oak", "elm"]),
        ("y.csv", "label\noak;\nelm\nash\n", ["oak;", "elm", "ash"]),
        ("y.txt", "oak\nelm", ["oak", "elm"]),
        ("y.csv", "digit\n10\n2.0\n", ["10", "2"]),
        ("y.csv", "oak,elm\n0,1\n1,0\n", ["elm", "oak"]),
        ("y.csv", "Trees of 2020\n\nkind\noak\nelm\n", ["oak", "elm"]),
        ("y.csv", "Trees, 2020\nLabel\noak\nelm\n", ["oak", "elm"]),
        ("y.csv", "Trees;\n;\n;tree\n0;oak\n1;elm\n", ["oak", "elm"]),
        ("y.csv", "sep=;\n# Source: survey\nkind\noak\nelm\noak\n", ["oak", "elm", "oak"]),
        ("y.csv", "label\ntype\nname\n", ["type", "name"]),
        ("y.csv", 'kind\n"oak, red"\n\'=elm\ncafe\u0301\n', ["oak, red", "=elm", "café"]),
        ("y.txt", "oak, red\n18-25\n", ["oak, red", "18-25"]),
        ("y.txt", "Trees\n\nlabel\noak\nelm\n", ["oak", "elm"]),
    ],
)
def test_labels(tmp_path, name, text, labels):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    assert read_targets(tmp_path / name).tolist() == labels


def test_values_and_the_choice_between_them(tmp_path):
    (path := tmp_path / "y.csv").write_text("size\n1.5\n2\n")
    assert read_targets(path).values.tolist() == [[1.5], [2]]
    assert read_targets(path, "labels").tolist() == ["1.5", "2"]
    np.save(path := tmp_path / "y.npy", [10, 9])
    assert class_names(read_targets(path)) == ["9", "10"]
    assert read_targets(path, "values").values.tolist() == [[10], [9]]


def test_stray_text_among_numbers_is_not_taken_for_a_label(tmp_path):
    (path := tmp_path / "y.csv").write_text("size\n1.5\n2\nn/a\n")
    with pytest.raises(InputError, match="line 4"):
        read_targets(path)


@pytest.mark.parametrize(
    ("name", "text", "doubt"),
    [
        ("y.csv", "Trees of 2020\n\ntree\noak\nelm\noak\n", "line 3: cannot tell if 'tree'"),
        ("y.csv", "Trees of 2020\ntree\noak\nelm\n", "line 2: cannot tell if 'tree'"),
        ("y.csv", "Trees\n\ntree\noak\nelm\n", "line 3: cannot tell if 'tree'"),
        ("y.txt", "Trees\n\noak\nelm\noak\n", "line 1: cannot tell if 'Trees'"),
    ],
)
def test_a_title_or_header_is_not_taken_for_a_label(tmp_path, name, text, doubt):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=doubt):
        read_targets(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("y.csv", "007\ncafé\n"),
        ("y.csv", "Trees of 2020\n\nTree\n007\ncafé\n"),
        ("y.csv", "Trees\nsize;TREE\n1,5;007\n2;café\n"),
        ("y.txt", "Tree\n007\n\ncafé\n"),
        ("y", "007\ncafé\n"),
    ],
)
def test_known_labels_are_found_and_spelt_as_the_model_has_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    classes = ["cafe\u0301", "007"]
    assert read_targets(tmp_path / name, "labels", classes, "tree").tolist() == classes[::-1]


@pytest.mark.parametrize(("first", "column"), [("ash", "tree"), ("Oak", None), ("oaks", None)])
def test_a_wrong_first_label_is_not_dropped_as_a_header(tmp_path, first, column):
    (tmp_path / "y.csv").write_text(f"{first}\nelm\n")
    assert read_targets(tmp_path / "y.csv", "labels", ["oak", "elm"], column).tolist() == [
        first,
        "elm",
    ]


def test_a_row_with_an_empty_first_cell_is_no_header_further_down(tmp_path):
    (tmp_path / "y.csv").write_text("a,oak\n,elm\nb,ash\n")
    with pytest.raises(InputError, match="line 2: column 'a' is empty"):
        read_targets(tmp_path / "y.csv", options=ReadOptions(header=True))


def test_labels_in_a_numpy_file_may_be_bytes(tmp_path):
    np.save(tmp_path / "y.npy", ["cafe\u0301".encode(), b"elm"])
    assert read_targets(tmp_path / "y.npy").tolist() == ["café", "elm"]
