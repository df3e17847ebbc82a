"""Counts the arithmetic in the matrix products and convolutions that TensorFlow executes."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import opt_einsum
from tensorflow.python.framework import op_callbacks


def count_flops(work: Callable[[], Any]) -> int:
    """`work` must run eagerly, so that every turn of a loop and every size is seen as it is."""
    total = 0

    def count(op: str, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        nonlocal total
        total += 2 * _multiplications(os.fsdecode(op), inputs, attributes, outputs)

    op_callbacks.add_op_callback(count)
    try:
        work()
    finally:
        op_callbacks.remove_op_callback(count)
    return total


def _multiplications(op: str, inputs: Sequence[Any], attributes: Any, outputs: Any) -> int:
    def convolution(result: Any, kernel: Any) -> int:
        return math.prod(result.shape) * math.prod(kernel.shape[:-1])

    if op == "MatMul" or op.startswith("BatchMatMul"):
        *batch, _, columns = outputs[0].shape
        return math.prod([*batch, *inputs[0].shape[-2:], columns])
    if op == "Einsum" and len(inputs) == 2:
        equation = attributes[attributes.index("equation") + 1]
        shapes = [tuple(operand.shape) for operand in inputs]
        return int(opt_einsum.contract_path(equation, *shapes, shapes=True)[1].naive_cost) // 2
    if op == "Conv2D":
        return convolution(outputs[0], inputs[1])
    if op == "Conv2DBackpropInput":
        return convolution(inputs[2], inputs[1])
    if op == "Conv2DBackpropFilter":
        return convolution(inputs[2], outputs[0])
    return 0
