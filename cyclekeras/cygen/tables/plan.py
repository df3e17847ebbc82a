"""How the size of a table sets the size of its training."""

import numpy as np

_EPOCHS = 20


def held_out_rows(rows: int) -> int:
    """The rows that are never trained on, and whose score ends the training."""
    return min(rows // 10, 2_000)


def batch_size(rows: int) -> int:
    return int(np.clip(rows // 16, min(rows, 32), 256))


def steps(rows: int, batch: int) -> int:
    """Twenty passes, but enough steps to learn a small table and no needless ones on a huge one."""
    return int(np.clip(_EPOCHS * rows / batch, 600, 8_000))
