"""Answers a large request in buckets of rows of like size, inside the graph.

In one piece, every row would pay for the padding and the decoding steps of the largest.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from cyclekeras.backend import Tensor
from cyclekeras.graph_text.preprocessing.bucketing import CHUNK_COST


def in_buckets(answer: Callable[[Tensor], Tensor], sizes: Tensor, most_rows: int) -> Tensor:
    """The answers (rows, strings) in the order of the request, padded with "".

    Args:
        answer: Maps the numbers of some rows to their answers, likewise padded.
        sizes: Roughly the number of nodes of each row.
    """
    order = tf.argsort(sizes, direction="DESCENDING", stable=True)

    def next_chunk(done: Tensor, strings: Any, counts: Any) -> tuple[Tensor, Any, Any]:
        largest = tf.maximum(sizes[order[done]], 1)
        rows = order[done : done + tf.clip_by_value(CHUNK_COST // largest**2, 1, most_rows)]
        found = tf.RaggedTensor.from_tensor(answer(rows), padding="")
        return (
            done + tf.size(rows),
            strings.write(strings.size(), found.values),
            counts.write(counts.size(), found.row_lengths()),
        )

    lists = [
        tf.TensorArray(dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
        for dtype in (tf.string, tf.int64)
    ]
    _, strings, counts = tf.while_loop(
        lambda done, *_: done < tf.size(order), next_chunk, (0, *lists), parallel_iterations=1
    )
    answers = tf.RaggedTensor.from_row_lengths(strings.concat(), counts.concat(), validate=False)
    return tf.gather(answers.to_tensor(""), tf.math.invert_permutation(order))


def used_columns(strings: Tensor) -> Tensor:
    """For each row of a matrix, the number of columns up to its last string that is not ""."""
    numbers = tf.where(strings != "", tf.range(tf.shape(strings)[1]) + 1, 0)
    return tf.maximum(tf.reduce_max(numbers, axis=1), 0)


def widened(strings: Tensor, columns: int = 1) -> Tensor:
    """Padded, if need be, to this many entries on the second axis."""
    missing = tf.maximum(columns - tf.shape(strings)[1], 0)
    padding = [[0, missing if axis == 1 else 0] for axis in range(strings.shape.rank)]
    shape = [None, None, *strings.shape[2:]]
    return tf.ensure_shape(tf.pad(strings, padding, constant_values=""), shape)
