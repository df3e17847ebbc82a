"""Unfolds a graph into trees, which a page can draw for names of any length and script."""

from collections.abc import Sequence
from typing import NamedTuple

type Triple = tuple[str, ...]


class Node(NamedTuple):
    """An entity and its outgoing triples. A `repeated` one was drawn earlier, with those."""

    name: str
    repeated: bool
    branches: list[tuple[Triple, "Node"]]


def as_trees(triples: Sequence[Sequence[str]]) -> list[Node]:
    """Trees that hold each triple once, leading from its subject to its object."""
    outgoing: dict[str, list[Triple]] = {}
    for triple in dict.fromkeys(map(tuple, triples)):
        outgoing.setdefault(triple[0], []).append(triple)
    drawn: set[str] = set()

    def subtree(name: str) -> Node:
        if name in drawn:
            return Node(name, True, [])
        drawn.add(name)
        return Node(
            name, False, [(triple, subtree(triple[2])) for triple in outgoing.get(name, [])]
        )

    objects = {triple[2] for triple in triples}
    sources_first = sorted(outgoing, key=objects.__contains__)
    return [subtree(name) for name in sources_first if name not in drawn]
