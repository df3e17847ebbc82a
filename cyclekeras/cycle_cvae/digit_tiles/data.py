"""Digit tiles: nine tiles show one digit, and a border surrounds one of them.

Ninety pictures share ten labels, so the label alone cannot say where the border is.
"""

from typing import NamedTuple

import numpy as np

DIGITS = 10
POSITIONS = 9

_FONT = """
.###. ..#.. .###. ##### ...#. ##### ..##. ##### .###. .###.
#...# .##.. #...# ...#. ..##. #.... .#... ....# #...# #...#
#..## ..#.. ....# ..#.. .#.#. ####. #.... ...#. #...# #...#
#.#.# ..#.. ...#. ...#. #..#. ....# ####. ..#.. .###. .####
##..# ..#.. ..#.. ....# ##### ....# #...# .#... #...# ....#
#...# ..#.. .#... #...# ...#. #...# #...# .#... #...# ...#.
.###. .###. ##### .###. ...#. .###. .###. .#... .###. .##..
"""
_TILE_SHAPE = (11, 9)


class DigitTiles(NamedTuple):
    """Every picture once, with the digit and the border position that it shows."""

    pictures: np.ndarray
    digits: np.ndarray
    positions: np.ndarray


def digit_patterns() -> np.ndarray:
    """The pixels of each digit on all nine tiles: booleans, shape (10, 33, 27, 1)."""
    rows = np.array([list(line) for line in _FONT.replace(" ", "").split()]) == "#"
    glyphs = np.stack(np.hsplit(rows, DIGITS))
    tiles = np.pad(glyphs, ((0, 0), (2, 2), (2, 2)))
    return np.tile(tiles, (1, 3, 3))[..., None]


def border_patterns() -> np.ndarray:
    """The pixels of each border, in reading order: booleans, shape (9, 33, 27, 1)."""
    frame = np.ones(_TILE_SHAPE, bool)
    frame[1:-1, 1:-1] = False
    places = np.eye(POSITIONS, dtype=bool).reshape(POSITIONS, 3, 3)
    return np.stack([np.kron(place, frame) for place in places])[..., None]


def labelled_digit_tiles() -> DigitTiles:
    """The ninety pictures with their answers. For scoring only: training never sees these."""
    digits, positions = np.divmod(np.arange(DIGITS * POSITIONS), POSITIONS)
    pictures = digit_patterns()[digits] | border_patterns()[positions]
    return DigitTiles(pictures.astype("float32"), digits, positions)


def digit_tiles(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The two unpaired collections: ninety shuffled pictures, and the ten labels."""
    pictures = np.random.default_rng(seed).permutation(labelled_digit_tiles().pictures)
    return pictures, np.arange(DIGITS)
