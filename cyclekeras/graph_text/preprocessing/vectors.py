"""Operations on the words of many texts laid end to end, which need no padding."""

from typing import Any

from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps


def numbers(str_ops: StringOps, values: Array) -> Array:
    """0, 1, 2 and so on, one for each value or row."""
    return str_ops.ops.arange(str_ops.ops.shape(values)[0])


def running_sum(str_ops: StringOps, values: Array) -> Array:
    """Along the last axis. True counts as 1."""
    return str_ops.ops.cumsum(str_ops.cast(values, "int32"), axis=-1)


def previous(ops: Any, values: Array, first: Any = False) -> Array:
    """The value before each, along the last axis."""
    return _padded(ops, values, [1, 0], first)[..., :-1]


def following(ops: Any, values: Array, last: Any = False) -> Array:
    """The value after each, along the last axis."""
    return _padded(ops, values, [0, 1], last)[..., 1:]


def _padded(ops: Any, values: Array, widths: list[int], filler: Any) -> Array:
    return ops.pad(values, [*[[0, 0]] * (len(values.shape) - 1), widths], constant_values=filler)


def latest(str_ops: StringOps, mask: Array) -> Array:
    """For each position, the last one up to it where the mask is true, or else 0."""
    ops = str_ops.ops
    return str_ops.take(ops.pad(str_ops.positions(mask), [[1, 0]]), running_sum(str_ops, mask))


def group_max(str_ops: StringOps, values: Array, groups: Array) -> Array:
    """For each value, the greatest of its group. There are no more groups than values."""
    count = str_ops.ops.shape(groups)[0] + 1
    return str_ops.take(str_ops.segment_max(values, groups, count), groups)


def group_ids(str_ops: StringOps, first: Array, *others: Array) -> Array:
    """The same number, from 0 on, wherever all the vectors have the same values."""
    ids = str_ops.unique(first)[1]
    for values in others:
        high, low = (str_ops.cast(x, "int64") for x in (ids, str_ops.unique(values)[1]))
        ids = str_ops.unique(high * 2**31 + low)[1]
    return ids


def first_of_each(str_ops: StringOps, *columns: Array) -> Array:
    """The positions of the rows that repeat no earlier row."""
    ids = group_ids(str_ops, *columns)
    from_end = str_ops.ops.shape(ids)[0] - numbers(str_ops, ids)
    return str_ops.positions(group_max(str_ops, from_end, ids) == from_end)


def sorted_by(str_ops: StringOps, *keys: Array) -> Array:
    """The positions in the order of the first key. Later keys settle ties, and then position."""
    order = str_ops.order(keys[-1])
    for key in reversed(keys[:-1]):
        order = str_ops.take(order, str_ops.order(str_ops.take(key, order)))
    return order


def visited(str_ops: StringOps, successors: Array) -> Array:
    """The positions on the way 0, `successors[0]`, and so on to the end. Each step goes forward.

    The stride doubles, so that a long way takes few turns of the loop.
    """
    ops = str_ops.ops
    end = ops.shape(successors)[0]
    jumps = ops.pad(str_ops.cast(successors, "int32"), [[0, 1]], constant_values=end)

    def double(state: tuple[Array, Array]) -> tuple[Array, Array]:
        seen, jumps = state
        return ops.maximum(seen, str_ops.segment_max(seen, jumps, end + 1)), str_ops.take(
            jumps, jumps
        )

    start = str_ops.cast(numbers(str_ops, jumps) == 0, "int32"), jumps
    seen, _ = str_ops.loop(lambda state: state[1][0] < end, double, start)
    return str_ops.positions(seen[:-1] > 0)
