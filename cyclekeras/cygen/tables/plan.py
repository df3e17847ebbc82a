"""How the size of a table sets the size of its training."""

import numpy as np

_EPOCHS = 18


def held_out_rows(rows: int) -> int:
    """The rows that are never trained on, and whose score ends the training."""
    return min(rows // 10, 2_000)


def batch_size(rows: int) -> int:
    return int(np.clip(rows // 16, min(rows, 32), 256))


def width(rows: int) -> int:
    return 64 if rows < 5_000 else 128 if rows < 100_000 else 256


def shrinkage(rows: int) -> float:
    """Each of few rows weighs much, so a small table's model is held back more."""
    return 0.016 * min(1.0, 500 / rows) ** 1.5


def steps(rows: int, batch: int) -> int:
    """Enough steps to learn a small table, and no needless ones on a huge one."""
    return int(np.clip(_EPOCHS * rows / batch, 600, 8_000))
