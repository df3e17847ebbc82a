import gzip
import os
import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from cyclekeras.datasets.splits import load_split, shuffled_batches
from cyclekeras.datasets.toys import eight_gaussians, pinwheel
from cyclekeras.errors import InputError
from cyclekeras.io.arrays import read_array
from cyclekeras.io.writing import write_array
from cyclekeras.layers import ColumnScaling

TABLES = arrays(float, st.tuples(st.integers(1, 5), st.just(2)), elements=st.floats(-1e150, 1e150))


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2000\n-3,0.25\n",
        "\ufeffa\tb\r\n1.5\t2e3\r\n\r\n-3\t.25\r\n",
        "Results;\n\na;b;\n1,5;2.000;\n−3;0,25;\n",
        ',a,b\n0,1.5,"2,000"\n1,-3,0.25\n',
        "# a,b\n+1.5, 2000\n-3, 0.25",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_array(tmp_path / "t.csv")
    assert (table.columns, table.values.tolist()) == (["a", "b"], [[1.5, 2000], [-3, 0.25]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,\n", "line 3: column 'b' is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: the row has 3 cells"),
        ("a,b\n1,2024-01-02\n", "line 2: column 'b' holds the date"),
        ("z,b\n1.5,note\n", "line 2: column 'b' holds the text"),
        ("a;b\n1,234;2\n", "decimal mark or group thousands"),
        ("a;b\n1,5;2.5\n", "another decimal mark"),
        ("size\n1,5\n2,75\n", "line 2: '1,5' may be two cells, or one with a decimal comma"),
        ("(1),2\n3,4\n", "line 1: column 1 holds the text"),
        ("a,b\ncm,kg\n1,2\n", "line 2: column 'a' holds the text 'cm' among numbers"),
        ("a,b\n1,1e999\n", "too large"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_place(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=expected):
        read_array(tmp_path / "t.csv")


@given(TABLES, st.sampled_from(["csv", "tsv"]))
def test_a_written_table_reads_back_exactly(tmp_path_factory, values, suffix):
    path = tmp_path_factory.getbasetemp() / f"written.{suffix}"
    write_array(path, values, ["=sum", "größe, cm"], overwrite=True)
    assert path.read_text("utf-8").startswith("'=sum")
    table = read_array(path)
    assert (table.columns, table.values.tolist()) == (["=sum", "größe, cm"], values.tolist())


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", "'=A1", "-"])
def test_a_cell_that_looks_like_a_formula_is_written_as_text(tmp_path, name):
    write_array(tmp_path / "t.csv", np.array([[[-1.5]]]), [name], given=[name])
    assert (tmp_path / "t.csv").read_text().split() == [f"'{name},given", f"-1.5,'{name}"]
    table = read_array(tmp_path / "t.csv", "given")
    assert (table.columns, table.labels.tolist()) == ([name], [name])


def test_columns_are_found_in_any_case_unless_only_case_tells_them_apart(tmp_path):
    (path := tmp_path / "t.csv").write_text("t,T,GRÖSSE,n,n\n1,2,3,4,5\n", "utf-8")
    assert read_array(path, columns=["gro\u0308ße", "T", "t"]).values.tolist() == [[3, 2, 1]]
    with pytest.raises(InputError, match="more than one column is called 'n'"):
        read_array(path, columns=["n"])
    np.save(tmp_path / "t.npy", np.array([(1, 2)], [("A", float), ("B", float)]))
    assert read_array(tmp_path / "t.npy", columns=["b", "a"]).values.tolist() == [[2, 1]]


def test_no_picture_or_frame_is_passed_over(tmp_path):
    black, white = (Image.new("L", (2, 2), shade) for shade in (0, 255))
    for name, image in {"cafe\u0301": black, "cafz": white}.items():
        (tmp_path / name).mkdir()
        image.save(tmp_path / name / "a.png")
    assert read_array(tmp_path).labels.tolist() == ["cafz", "café"]
    black.save(tmp_path / "b.gif", save_all=True, append_images=[white])
    with pytest.raises(InputError, match=r"b\.gif: holds 2 frames"):
        read_array(tmp_path)
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(InputError, match=r"a\.HEIC: not a readable image"):
        read_array(tmp_path)


@given(TABLES)
def test_scaling_is_finite_and_undone_at_any_size(values):
    scaling = ColumnScaling.from_values(values)
    scaled = scaling.standardize(values)
    assert np.abs(scaled).max() < 3
    error = np.abs(scaling.restore(scaled) - values)
    assert (error <= 1e-6 * np.abs(values).max(0) + 1e-300).all()


def test_numpy_files_are_checked_and_never_unpickled(tmp_path):
    for values, expected in [
        (np.array([{}], object), "pickled"),
        (np.array([[0, 0], [0, np.inf]]), "row 2, column 2 is inf"),
        (np.array(["a"]), "not real numbers"),
        (np.zeros((0, 2)), "no rows"),
    ]:
        np.save(tmp_path / "a.npy", values)
        with pytest.raises(InputError, match=expected):
            read_array(tmp_path / "a.npy")


def test_every_image_format_gives_the_same_pixels(tmp_path):
    pixels = np.arange(2 * 3 * 4, dtype="uint8").reshape(2, 3, 4) * 10
    np.savez(tmp_path / "a.npz", x_train=pixels, y_train=[0, 7])
    idx = struct.pack(">4i", 0x803, 2, 3, 4) + pixels.tobytes()
    (tmp_path / "a-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx))
    (tmp_path / "a-labels-idx1-ubyte.gz").write_bytes(struct.pack(">2i2b", 0x801, 2, 0, 7))
    scipy.io.savemat(tmp_path / "a.mat", {"X": pixels.transpose(1, 2, 0)[:, :, None], "y": [10, 7]})
    for label, image in {"0": pixels[0], "7": pixels[1].astype("uint16") * 257}.items():
        (tmp_path / "folder" / label).mkdir(parents=True)
        Image.fromarray(image).save(tmp_path / "folder" / label / "image.PNG")
    (tmp_path / "folder" / "._image.png").write_text("metadata")
    for name in ("a.npz", "a-images-idx3-ubyte.gz", "a.mat", "folder"):
        found = read_array(tmp_path / name)
        np.testing.assert_allclose(found.values, pixels[..., None] / 255, rtol=1e-6)
        assert found.labels.astype(int).tolist() == [0, 7]

    (tmp_path / "cut-idx3-ubyte").write_bytes(idx[:-1])
    with pytest.raises(InputError, match="not a whole IDX file"):
        read_array(tmp_path / "cut-idx3-ubyte")
    Image.new("L", (9, 9)).save(tmp_path / "folder" / "large.png")
    with pytest.raises(InputError, match=r"large\.png: the image is 9x9"):
        read_array(tmp_path / "folder")


def test_the_toys_have_their_published_moments():
    points, _ = pinwheel(50_000)
    assert np.mean(np.sum(points**2, 1)) == pytest.approx(4 * (1 + 0.3**2 + 0.1**2), rel=0.01)
    points, blobs = eight_gaussians(50_000)
    np.testing.assert_allclose(points[blobs == 2].mean(0), [0, 4 / 1.414], atol=0.02)
    np.testing.assert_allclose(points[blobs == 2].std(0), 0.5 / 1.414, rtol=0.03)


@given(st.integers(1, 20), st.integers(1, 20))
def test_batches_show_every_row_equally_often(count, size):
    batches = shuffled_batches(count, size, seed=0)
    assert np.bincount(np.ravel([next(batches) for _ in range(count)])).tolist() == [size] * count


@pytest.mark.real_data
def test_the_named_image_sets():
    train, test = load_split("mnist", "test")
    assert (train.values.shape, len(test)) == ((55_000, 28, 28, 1), 10_000)
    idx = read_array(Path(os.environ["CYCLEKERAS_DATA"], "mnist", "t10k-images-idx3-ubyte.gz"))
    np.testing.assert_array_equal(idx.values, test.values)
    train, dev = load_split("svhn")
    assert dev.values.shape[1:] == (32, 32, 3)
    assert set(dev.labels) == set(train.labels) == set(range(10))
