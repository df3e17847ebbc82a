"""Refuses graphs that a stock TensorFlow Serving could not run on a CPU.

The stock server also links TF-Text's ops, but those of one release, which may lack the one in use.
They are refused too, so that an export depends on no version but TensorFlow's.
"""

import re

import tensorflow as tf

from cyclekeras.errors import InputError

_REFUSED = {
    r"(Eager)?PyFunc.*": "calls Python",
    r"Cudnn.*": "needs a GPU",
    r"_?Xla.*": "needs XLA",
}


def require_stock_ops(graph: tf.compat.v1.GraphDef, signature: str) -> None:
    """Looks at every node, also inside loops, branches and nested functions."""
    functions = graph.library.function
    names = {function.signature.name for function in functions}
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    causes = {cause for op in {node.op for node in nodes} - names if (cause := _objection(op))}
    if any(_must_compile(part.attr) for part in [*nodes, *functions]):
        causes.add("a function with jit_compile=True, which needs XLA")
    if causes:
        found = "; ".join(sorted(causes))
        raise InputError(f"not every stock CPU server could run {signature!r}: it holds {found}")


def _objection(op: str) -> str | None:
    reason = next((why for pattern, why in _REFUSED.items() if re.fullmatch(pattern, op)), None)
    if reason is None and not hasattr(tf.raw_ops, op):
        reason = "is not part of TensorFlow itself, so that a server may lack it"
    return reason and f"the op {op}, which {reason}"


def _must_compile(attributes: dict[str, tf.compat.v1.AttrValue]) -> bool:
    return "_XlaMustCompile" in attributes and attributes["_XlaMustCompile"].b
