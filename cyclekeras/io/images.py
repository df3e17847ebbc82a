"""Folders of images in, one tiled PNG out."""

import math
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cyclekeras.errors import InputError
from cyclekeras.io.delimited import composed

# Pillow cannot read .heic, but such a picture must be refused and not passed over.
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
SUFFIXES |= {".heic", ".pgm", ".ppm"}
GRID_LINE = 0.5


def read_image_folder(folder: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """Reads every image under `folder`, in order of path.

    Returns:
        Pixels in [0, 1] of shape (count, height, width, 1 or 3), and the name of each image's
        subfolder as its label, or None unless all images lie in subfolders.
    """
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = [path.relative_to(folder) for path in paths if not path.is_dir()]
    names.sort(key=lambda name: [*map(composed, name.parts)])
    # Archives made on a Mac hold a hidden "._name.png" beside each image.
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise InputError(f"the folder holds no images ({', '.join(sorted(SUFFIXES))})", folder)
    images = [_read_image(folder / name) for name in names]
    height, width, _ = images[0].shape
    for name, image in zip(names, images, strict=True):
        if image.shape[:2] != (height, width):
            raise InputError(
                f"the image is {image.shape[1]}x{image.shape[0]} but {names[0]} is "
                f"{width}x{height}; resize all images to one size",
                folder / name,
            )
    channels = max(image.shape[-1] for image in images)
    pixels = np.stack([np.broadcast_to(image, (height, width, channels)) for image in images])
    labelled = all(len(name.parts) > 1 for name in names)
    return pixels, np.array([name.parts[0] for name in names]) if labelled else None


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


def _read_image(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
            # A phone's photograph (MPO) keeps a preview or a depth map as a second frame.
            frames = 1 if opened.format == "MPO" else getattr(opened, "n_frames", 1)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"not a readable image ({error})", path) from error
    if frames > 1:
        raise InputError(f"holds {frames} frames; save each as its own image", path)
    if image.mode == "F":
        return np.asarray(image, np.float32)[..., None]
    if image.mode.startswith("I"):
        # Converting 16-bit grey with Pillow would clip it at 255.
        return np.asarray(image, np.float32)[..., None] / 65535
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    pixels = np.asarray(image.convert("RGB"), np.float32) / 255
    return pixels[..., :1] if np.all(pixels == pixels[..., :1]) else pixels
