"""Unfolds a graph into trees, which a page can draw for names of any length and script."""

from collections.abc import Sequence
from typing import NamedTuple

Triple = tuple[str, ...]


class Node(NamedTuple):
    """An entity and the triples that leave it. A `repeated` one was drawn earlier, with those."""

    name: str
    repeated: bool
    branches: list[tuple[Triple, "Node"]]


def as_trees(triples: Sequence[Sequence[str]]) -> list[Node]:
    """Trees that hold each triple once, leading from its subject to its object."""
    leaving: dict[str, list[Triple]] = {}
    for triple in dict.fromkeys(map(tuple, triples)):
        leaving.setdefault(triple[0], []).append(triple)
    drawn: set[str] = set()

    def grow(name: str) -> Node:
        if name in drawn:
            return Node(name, True, [])
        drawn.add(name)
        return Node(name, False, [(triple, grow(triple[2])) for triple in leaving.get(name, [])])

    objects = {triple[2] for triple in triples}
    sources_first = sorted(leaving, key=objects.__contains__)
    return [grow(name) for name in sources_first if name not in drawn]
