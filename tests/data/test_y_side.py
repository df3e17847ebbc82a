import numpy as np
import pytest

from cyclekeras.data.y_side import class_names, read_y
from cyclekeras.errors import InputError


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("y.csv", "kind\r\noak\r\n\r\nelm\r\n", ["oak", "elm"]),
        ("y.csv", "oak\nelm\noak\n", ["oak", "elm", "oak"]),
        ("y.csv", ",kind\n0,oak\n1,elm\n", ["oak", "elm"]),
        ("y.txt", "oak\nelm", ["oak", "elm"]),
        ("y.csv", "digit\n10\n2.0\n", ["10", "2"]),
        ("y.csv", "oak,elm\n0,1\n1,0\n", ["elm", "oak"]),
    ],
)
def test_labels(tmp_path, name, text, labels):
    (tmp_path / name).write_text(text, newline="")
    assert read_y(tmp_path / name).tolist() == labels


def test_values_and_the_choice_between_them(tmp_path):
    (path := tmp_path / "y.csv").write_text("size\n1.5\n2\n")
    assert read_y(path).values.tolist() == [[1.5], [2]]
    assert read_y(path, "labels").tolist() == ["1.5", "2"]
    np.save(path := tmp_path / "y.npy", [10, 9])
    assert class_names(read_y(path)) == ["9", "10"]
    assert read_y(path, "values").values.tolist() == [[10], [9]]


def test_stray_text_among_numbers_is_not_taken_for_a_label(tmp_path):
    (path := tmp_path / "y.csv").write_text("size\n1.5\n2\nn/a\n")
    with pytest.raises(InputError, match="line 4"):
        read_y(path)


def test_a_header_under_a_title_is_not_taken_for_a_label(tmp_path):
    (path := tmp_path / "y.csv").write_text("Trees of 2020\n\nkind\noak\nelm\noak\n")
    with pytest.raises(InputError, match="cannot tell if 'kind' is a header"):
        read_y(path)
