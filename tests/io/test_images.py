import numpy as np
import pytest
from PIL import Image

from cyclekeras.data import ReadOptions, read_array
from cyclekeras.errors import InputError


def save(path, image=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("L", (2, 2))).save(path)


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["test/dog", "train/cat"], ["dog", "cat"]),
        (["pets/Train/cat", "pets/val/dog"], ["cat", "dog"]),
        (["cat/2020", "dog/2021"], ["cat", "dog"]),
        (["plane", "train"], ["plane", "train"]),
        (["test", "train"], None),
    ],
)
def test_the_folders_of_a_split_are_no_classes(tmp_path, folders, labels):
    for folder in folders:
        save(tmp_path / folder / "a.png")
    found = read_array(tmp_path).labels
    assert (found if found is None else found.tolist()) == labels


def test_a_linked_class_is_read_and_a_circle_is_not(tmp_path):
    save(tmp_path / "pets" / "cat" / "a.png")
    save(tmp_path / "elsewhere" / "a.png")
    (tmp_path / "pets" / "dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "pets")
    assert read_array(tmp_path / "pets").labels.tolist() == ["cat", "dog"]


@pytest.mark.parametrize(("ink", "pixels"), [(255, [1, 0]), (0, [0, 1])])
def test_a_drawing_on_transparency_is_visible(tmp_path, ink, pixels):
    save(tmp_path / "a.png", Image.fromarray(np.uint8([[[ink, 255], [ink, 0]]])))
    assert read_array(tmp_path).values.ravel().tolist() == pixels


@pytest.mark.parametrize(("resize", "shape"), [("6x4", (4, 6)), ("3", (3, 3))])
def test_mixed_sizes_are_resized_on_request(tmp_path, resize, shape):
    save(tmp_path / "a.png", Image.new("L", (2, 5), 51))
    save(tmp_path / "b.png", Image.fromarray(np.full((9, 9), 51 * 257, "uint16")))
    with pytest.raises(InputError, match="--resize 2x5"):
        read_array(tmp_path)
    values = read_array(tmp_path, options=ReadOptions(resize=resize)).values
    np.testing.assert_allclose(values, np.full((2, *shape, 1), 0.2, "float32"), 1e-6, strict=True)
