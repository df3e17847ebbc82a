"""The LSTM recurrence, arranged so that nearly all its arithmetic is in large products.

The input's share of the gates is computed for all steps before the loop, and the gradient of the
recurrent kernel after it. Automatic differentiation would add to that whole kernel at every step.
Gates are in Keras's order: input, forget, candidate, output.
"""

from typing import Any

import keras
from keras import ops

from cyclekeras.backend import Tensor, scan


def forget_bias(shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
    """An initializer: 1 for the forget gate and 0 for the others."""
    return ops.cast(ops.broadcast_to(ops.arange(shape[-1]) // (shape[-1] // 4) == 1, shape), dtype)


def lstm_step(drive: Tensor, hidden: Tensor, cell: Tensor, kernel: Tensor) -> tuple[Tensor, ...]:
    """The new hidden state, the new cell, and the four gates. Cell and gates are float32.

    Args:
        drive: The input's share of the gates, bias included.
    """
    gates = ops.cast(drive, "float32") + ops.cast(ops.matmul(hidden, kernel), "float32")
    enter, keep, candidate, leave = ops.split(gates, 4, axis=-1)
    enter, keep, leave = ops.sigmoid(enter), ops.sigmoid(keep), ops.sigmoid(leave)
    candidate = ops.tanh(candidate)
    cell = keep * cell + enter * candidate
    return ops.cast(leave * ops.tanh(cell), hidden.dtype), cell, enter, keep, candidate, leave


def lstm_sweep(drives: Tensor, kernel: Tensor, reverse: bool, training: bool | None) -> Tensor:
    """Hidden states (steps, batch, width) from a zero state, for drives (steps, batch, 4 width)."""
    kernel = ops.cast(kernel, drives.dtype)
    if not training:
        return _forward(drives, kernel, reverse, kept=2)[0]

    @ops.custom_gradient
    def sweep(drives: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
        states = _forward(drives, kernel, reverse, kept=6)

        def pull_back(*arguments: Tensor, upstream: Tensor | None = None) -> tuple[Tensor, Tensor]:
            return _backward(
                arguments[0] if upstream is None else upstream, states, kernel, reverse
            )

        return states[0], pull_back

    return sweep(drives, kernel)


def _forward(drives: Tensor, kernel: Tensor, reverse: bool, kept: int) -> tuple[Tensor, ...]:
    hidden = ops.zeros((ops.shape(drives)[1], kernel.shape[0]), drives.dtype)
    start = (hidden, *[ops.cast(hidden, "float32")] * (kept - 1))
    return scan(
        lambda s, drive: lstm_step(drive, s[0], s[1], kernel)[:kept], start, drives, reverse
    )


def _backward(
    upstream: Tensor, states: tuple[Tensor, ...], kernel: Tensor, reverse: bool
) -> tuple[Tensor, Tensor]:
    hidden, cell, *gates = states
    transposed = ops.transpose(kernel)

    def earlier(values: Tensor) -> Tensor:
        zero = ops.zeros_like(values[:1])
        return ops.concatenate([values[1:], zero] if reverse else [zero, values[:-1]])

    def step(later: tuple[Tensor, Tensor], row: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        d_hidden, cell, cell_before, enter, keep, candidate, leave = row
        d_hidden = ops.cast(d_hidden, "float32") + ops.cast(later[0] @ transposed, "float32")
        squashed = ops.tanh(cell)
        d_cell = later[1] + d_hidden * leave * (1 - squashed * squashed)
        d_entering, d_kept = d_cell * enter, d_cell * keep
        d_gates = [
            d_entering * candidate * (1 - enter),
            d_kept * cell_before * (1 - keep),
            d_entering * (1 - candidate * candidate),
            d_hidden * squashed * leave * (1 - leave),
        ]
        return ops.cast(ops.concatenate(d_gates, axis=-1), kernel.dtype), d_kept

    start = (
        ops.zeros((ops.shape(hidden)[1], kernel.shape[1]), kernel.dtype),
        ops.zeros_like(cell[0]),
    )
    d_drives, _ = scan(step, start, (upstream, cell, earlier(cell), *gates), not reverse)
    before = ops.reshape(earlier(hidden), (-1, kernel.shape[0]))
    return d_drives, ops.transpose(before) @ ops.reshape(d_drives, (-1, kernel.shape[1]))


def add_recurrent_kernel(layer: keras.Layer, width: int, name: str) -> keras.Variable:
    """The kernel that `lstm_step` takes."""
    return layer.add_weight((width, 4 * width), "glorot_uniform", name=name)
