"""How the size of a table sets the size of its training."""

import numpy as np

_PRIOR = {500: 8.0, 5_000: 6.0, 20_000: 1.3}
"""By rows, the factor on the squared weights beside the loss of all the rows together."""


def held_out_rows(rows: int) -> int:
    """The rows that are never trained on, and whose score ends the training."""
    return min(rows // 10, 2_000)


def batch_size(rows: int) -> int:
    return int(np.clip(rows // 16, min(rows, 32), 256))


def width(rows: int) -> int:
    return 64 if rows < 5_000 else 128 if rows < 100_000 else 256


def shrinkage(rows: int) -> float:
    """Each of few rows weighs much, so a small table's model is held back more."""
    sizes, strengths = zip(*_PRIOR.items(), strict=True)
    return float(np.interp(np.log(rows), np.log(sizes), strengths)) / max(rows, sizes[0])


def steps(rows: int, batch: int) -> int:
    """Enough steps to learn a small table, and no needless ones on a huge one."""
    epoch = rows / batch
    return int(max(np.clip(25 * epoch, 400, 800), min(12 * epoch, 8_000)))
