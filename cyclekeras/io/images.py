"""Folders of images in, one tiled PNG out."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cyclekeras.errors import InputError
from cyclekeras.io.text import composed

# Pillow cannot read .heic, but such a picture must be refused and not passed over.
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".heic", ".pgm", ".ppm"}
GRID_LINE = 0.5
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}


def read_image_folder(
    folder: Path, resize: str | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Reads every image under `folder`, in order of path.

    Returns:
        Pixels in [0, 1] of shape (count, height, width, 1 or 3), and the name of each image's
        subfolder as its label, or None unless all images lie in subfolders. Folders such as
        `train` and `test`, and one that holds all the others, are no classes.
    """
    names = [path.relative_to(folder) for path in _pictures(folder, set())]
    names.sort(key=lambda name: [*map(composed, name.parts)])
    if not names:
        raise InputError(f"the folder holds no images ({', '.join(sorted(SUFFIXES))})", folder)
    images = [_read_image(folder / name, resize) for name in names]
    height, width, _ = images[0].shape
    for name, image in zip(names, images, strict=True):
        if image.shape[:2] != (height, width):
            raise InputError(
                f"the image is {image.shape[1]}x{image.shape[0]} but {names[0]} is "
                f"{width}x{height}; give all images one size with --resize {width}x{height}",
                folder / name,
            )
    channels = max(image.shape[-1] for image in images)
    pixels = np.stack([np.broadcast_to(image, (height, width, channels)) for image in images])
    levels = list(zip(*(map(composed, name.parts[:-1]) for name in names), strict=False))
    levels = [level for level in levels if not {*map(str.lower, level)} <= _SPLITS]
    labels = next((level for level in levels if len(set(level)) > 1), levels[0] if levels else None)
    return pixels, None if labels is None else np.array(labels)


def write_image_grid(
    path: str | os.PathLike[str], images: np.ndarray, columns: int | None = None
) -> None:
    """Tiles images of shape (count, height, width[, channels]) with values in [0, 1]."""
    images = np.asarray(images)
    if images.ndim == 3:
        images = images[..., None]
    count, height, width, channels = images.shape
    columns = columns or math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    grid = np.full((rows * (height + 1) + 1, columns * (width + 1) + 1, channels), GRID_LINE)
    for index, image in enumerate(images):
        top, left = 1 + index // columns * (height + 1), 1 + index % columns * (width + 1)
        grid[top : top + height, left : left + width] = image
    pixels = np.round(255 * np.clip(grid, 0, 1)).astype(np.uint8)
    Image.fromarray(pixels[..., 0] if channels == 1 else pixels).save(path, format="PNG")


def _pictures(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Follows links to folders, but not in a circle."""
    # Archives made on a Mac hold a hidden "._name.png" beside each image.
    for path in folder.glob("[!.]*"):
        if path.is_dir() and path.resolve() not in above | {folder.resolve()}:
            yield from _pictures(path, above | {folder.resolve()})
        elif path.suffix.lower() in SUFFIXES:
            yield path


def _read_image(path: Path, resize: str | None) -> np.ndarray:
    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
            # A phone's photograph (MPO) keeps a preview or a depth map as a second frame.
            frames = 1 if opened.format == "MPO" else getattr(opened, "n_frames", 1)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"not a readable image ({error})", path) from error
    if frames > 1:
        raise InputError(f"holds {frames} frames; save each as its own image", path)
    # Converting 16-bit grey to RGB would clip it at 255.
    white = {"F": 1, "I": 65535}.get(image.mode[0], 255)
    if white == 255 and image.has_transparency_data:
        image = image.convert("RGBA")
        on_white, on_black = (
            Image.alpha_composite(Image.new("RGBA", image.size, paper), image)
            for paper in ("white", "black")
        )
        is_lost = np.asarray(on_white).min() > 200 and image.getbbox()
        image = on_black if is_lost else on_white
    image = image.convert("RGB" if white == 255 else "F")
    if resize:
        width, _, height = str(resize).partition("x")
        image = image.resize((int(width), int(height or width)), Image.Resampling.BILINEAR)
    pixels = np.atleast_3d(np.asarray(image, np.float32)) / white
    return pixels[..., :1] if np.all(pixels == pixels[..., :1]) else pixels
