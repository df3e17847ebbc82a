"""Orders the triples of graphs, and divides them into pieces of a size that the writer knows."""

from typing import NamedTuple

from cyclekeras.graph_text.preprocessing.attributes import Triples
from cyclekeras.graph_text.preprocessing.string_ops import Array, StringOps
from cyclekeras.graph_text.preprocessing.vectors import (
    first_of_each,
    group_ids,
    group_max,
    latest,
    numbers,
    previous,
    running_sum,
    sorted_by,
)

_DEEPEST = 6
_LARGEST_PART, _SHORTEST_PARAGRAPH = 4, 3


class Plan(NamedTuple):
    """Distinct triples in the order of the text, and which start a piece and a paragraph."""

    triples: Triples
    pieces: Array
    paragraphs: Array


def plan(str_ops: StringOps, triples: Triples, most: int) -> Plan:
    """A subject's triples stay together, and come after those of the subject that leads to it.

    A subject and all that it leads to are one piece, if that has at most `most` triples. Otherwise
    each subject has pieces of its own.
    """
    ops = str_ops.ops
    triples = _taken(str_ops, triples, first_of_each(str_ops, *triples))
    count = ops.shape(triples.row)[0]
    ends = [triples.row] * 2, [triples.subject, triples.object]
    nodes = group_ids(str_ops, *map(str_ops.concatenate, ends))
    subject, object_ = nodes[:count], nodes[count:]

    def inherited(values: Array) -> Array:
        """For each triple, the greatest value of those whose object is its subject."""
        values = ops.where(subject != object_, values, 0)
        return str_ops.take(str_ops.segment_max(values, object_, 2 * count), subject)

    earliness = group_max(str_ops, count - numbers(str_ops, subject), subject)
    depth = 0 * subject
    root = earliness + ops.where(inherited(depth + 1) == 0, count, 0)
    for _ in range(_DEEPEST):
        root, depth = ops.maximum(root, inherited(root)), inherited(depth + 1)

    order = sorted_by(str_ops, triples.row, -root, depth, -earliness)
    trees, subjects = (changes(str_ops, str_ops.take(x, order)) for x in (root, subject))
    divided, (place, size) = extent(str_ops, trees)[1] > most, extent(str_ops, subjects)
    parts = (size - 1) // min(most, _LARGEST_PART) + 1
    pieces = trees | (divided & (subjects | changes(str_ops, place * parts // size)))
    triples = _taken(str_ops, triples, order)
    long = extent(str_ops, changes(str_ops, triples.row))[1] > 2 * most
    topics = trees | (divided & subjects)
    full = extent(str_ops, topics)[1] >= _SHORTEST_PARAGRAPH
    return Plan(triples, pieces, topics & long & (full | previous(ops, full)))


def changes(str_ops: StringOps, values: Array) -> Array:
    """Where a vector of numbers, from 0 on, starts a run of equal ones."""
    return values != previous(str_ops.ops, values, -1)


def extent(str_ops: StringOps, starts: Array) -> tuple[Array, Array]:
    """For each position, its place in its run, and the length of that run."""
    place = numbers(str_ops, starts) - latest(str_ops, starts)
    return place, group_max(str_ops, place + 1, running_sum(str_ops, starts))


def _taken(str_ops: StringOps, triples: Triples, index: Array) -> Triples:
    return Triples(*(str_ops.take(part, index) for part in triples))
