"""Hides parts of images, so that an encoder has to learn their shapes rather than copy pixels."""

import math

from keras import ops

from cyclekeras.backend import Seed, Tensor, split_seed, tfd

PATCHES_PER_SIDE = 7


def occlude(images: Tensor, share: float, seed: Seed) -> Tensor:
    """Sets square patches to 0: `share` of them on average, from none to twice that an image."""
    _, height, width, _ = images.shape
    side = math.ceil(max(height, width) / PATCHES_PER_SIDE)
    grid = ops.zeros_like(images[:, ::side, ::side, :1])
    share_seed, patch_seed = split_seed(seed)
    shares = tfd.Uniform(grid[:, :1, :1], 2 * share).sample(seed=share_seed)
    kept = ops.cast(tfd.Uniform(grid, 1.0).sample(seed=patch_seed) >= shares, images.dtype)
    return images * ops.repeat(ops.repeat(kept, side, axis=1), side, axis=2)[:, :height, :width]
